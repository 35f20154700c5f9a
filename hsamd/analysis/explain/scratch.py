"""Where a function stores to scratch and loads from it, and where else its spills go."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from hsamd.analysis.explain.accesses import Space
from hsamd.analysis.explain.graph import Graph
from hsamd.analysis.explain.places import Places
from hsamd.analysis.explain.results import ScratchSite, Storage
from hsamd.codeobj.isa.forms import Kind
from hsamd.codeobj.isa.registers import AGPRS

_Move = tuple[int, Storage, bool]
"""An instruction, where it keeps a value, and whether it stores."""


def scratch_sites(
    graph: Graph, spaces: dict[int, Space], places: Places, loops: dict[int, int], spills: tuple[int, int]
) -> list[ScratchSite]:
    """`spills` are the metadata's counts for this function, of VGPRs and of SGPRs."""
    vgpr_spills, sgpr_spills = spills
    moves: list[_Move] = [
        (index, "scratch", "store" in graph.operations[index].form.traits)
        for index, space in spaces.items()
        if space == "scratch"
    ]
    if vgpr_spills:
        moves += _agpr_moves(graph, must_be_some=not moves)
    if sgpr_spills:
        moves += _lane_moves(graph)
    blocks, block = {}, 0
    for index in graph.reached if moves else ():
        blocks[index] = block = index if index in graph.block_starts else block
    groups: dict[Hashable, list[_Move]] = defaultdict(list)
    for move in sorted(moves):
        index, storage, _ = move
        lines = tuple(frame[:2] for frame in places.at(graph.address(index)).frames)
        groups[storage, loops.get(index), lines[:1] + lines[-1:] or blocks[index]].append(move)
    sites = []
    for group in groups.values():
        first, storage, _ = group[0]
        stores, loads = (tuple(graph.address(move[0]) for move in group if move[2] is way) for way in (True, False))
        is_spill = storage != "scratch" or bool(vgpr_spills)
        sites.append(ScratchSite(places.at(graph.address(first)), storage, is_spill, stores, loads, loops.get(first)))
    return sites


def _agpr_moves(graph: Graph, must_be_some: bool) -> list[_Move]:
    """Moves also feed matrix instructions. Those of AGPRs that none of them names can only be spills."""
    for_matrices, moves = 0, []
    for index in graph.reached:
        operation = graph.operations[index]
        named = (operation.reads | operation.writes) & AGPRS
        if operation.form.kind is Kind.MATRIX:
            for_matrices |= named
        elif operation.form.mnemonic.startswith(("v_accvgpr_write", "v_accvgpr_read")):
            moves.append((index, named, bool(operation.writes & AGPRS)))
    certain = [move for move in moves if not move[1] & for_matrices]
    return [(index, "agprs", stores) for index, _, stores in certain or moves * must_be_some]


def _lane_moves(graph: Graph) -> Iterator[_Move]:
    """`v_readlane_b32` also ends reductions, so only a lane that `v_writelane_b32` fills counts."""
    filled, reads = set(), []
    for index in graph.reached:
        operation = graph.operations[index]
        if operation.form.mnemonic == "v_writelane_b32" and (lane := operation.constant("src1")) is not None:
            filled.add(lane)
            yield index, "lanes", True
        elif operation.form.mnemonic == "v_readlane_b32":
            reads.append((index, operation.constant("src1")))
    yield from ((index, "lanes", False) for index, lane in reads if lane in filled)
