"""The sentences of an explanation that the terminal and the report share."""

import re

from hsamd.analysis.explain.limits import causes_among
from hsamd.analysis.explain.results import CodePlace, Explanation, Loop, OccupancyLimit, ScratchSite
from hsamd.analysis.names import demangle, without_signature
from hsamd.schemas.display import counted

RESOURCES = {"vgprs": "VGPRs", "sgprs": "SGPRs", "lds": "LDS", "workgroup": "workgroup size"}
STORAGES = {"scratch": "scratch", "agprs": "AGPRs", "lanes": "VGPR lanes"}
MIX = ("instructions", "matrix", "vector", "scalar", "lds", "memory")
_SPACES = {"lds": "LDS"}


def place_text(place: CodePlace, explanation: Explanation) -> str:
    """The innermost line and the function's own, or else the address."""
    lines = dict.fromkeys(f"{_file_name(frame.file)}:{frame.line}" for frame in place.frames[:1] + place.frames[-1:])
    text = " from ".join(lines) or f"{place.address:#x}"
    is_own = place.address - explanation.address in range(explanation.size or 1)
    return text if is_own else f"{text} in {without_signature(demangle(place.function))}"


def _file_name(path: str) -> str:
    return re.split(r"[/\\]", path)[-1]


def amount_text(limit: OccupancyLimit) -> str:
    unit = {"lds": " bytes", "workgroup": " work-items"}.get(limit.resource, "")
    return f"{limit.amount:,}{unit}" + " allocated" * limit.from_descriptor


def occupancy_text(waves: int | None, most: int | None, limits: tuple[OccupancyLimit, ...], is_bound: bool) -> str:
    if waves is None:
        return "not known, as the metadata or the GPU's figures do not tell"
    causes = " and ".join(RESOURCES[limit.resource] for limit in causes_among(limits))
    if not waves:
        return f"cannot launch, for its {causes}"
    text = f"{waves} of {most} waves per SIMD" + (f", limited by {causes}" if causes else "")
    if idle := [limit for limit in limits if limit.is_limiting and limit not in causes_among(limits)]:
        text += f"; the descriptor pads the {' and '.join(RESOURCES[limit.resource] for limit in idle)} to match"
    return f"at most {text}; it takes dynamic LDS of unknown size" if is_bound else text


def peak_text(explanation: Explanation) -> str:
    peak, stated = explanation.peak, explanation.kernel.vgprs
    text = f"peak {peak.total}" + (f" of {stated}" if stated is not None else "")
    text += f" at {place_text(explanation.peak_place, explanation)}"
    text += f" ({peak.address:#x})" if explanation.peak_place.frames else ""
    vgprs, agprs = max(one.vgprs for one in explanation.live), max(one.agprs for one in explanation.live)
    return f"{text}; on their own, up to {counted(vgprs, 'VGPR')} and {counted(agprs, 'AGPR')}" if agprs else text


def plot_top(explanation: Explanation) -> int:
    return max(explanation.peak.total, explanation.kernel.vgprs or 0)


def scratch_heading(explanation: Explanation) -> str:
    return "Spills" if explanation.kernel.vgpr_spills or explanation.kernel.sgpr_spills else "Scratch"


def scratch_text(explanation: Explanation) -> str:
    row, sites = explanation.kernel, explanation.scratch
    spilt = [counted(count, name) for count, name in ((row.vgpr_spills, "VGPR"), (row.sgpr_spills, "SGPR")) if count]
    parts = [" and ".join(spilt)] if spilt else []
    if row.scratch:
        parts.append(f"{row.scratch:,} bytes{' of scratch' * bool(spilt)} for each work-item")
    if row.dynamic_stack:
        parts.append("a dynamic stack of unknown size")
    if not sites:
        return "; ".join([*parts, "no instruction is seen to store or load there"]) if parts else "none"
    looping = sum(len(site.stores) + len(site.loads) for site in sites if site.loop)
    stores, loads = sum(len(site.stores) for site in sites), sum(len(site.loads) for site in sites)
    parts.append(f"{counted(stores, 'store')} and {counted(loads, 'load')}, {looping or 'none'} in loops")
    if not spilt:
        parts.append("the metadata counts no spills")
    return "; ".join(parts)


def storage_text(site: ScratchSite) -> str:
    return f"spill to {STORAGES[site.storage]}" if site.is_spill else STORAGES[site.storage]


def worst_first(explanation: Explanation) -> list[ScratchSite]:
    """Memory costs more than registers, and inner loops more than outer ones."""
    depths = {loop.number: loop.depth for loop in explanation.loops}
    return sorted(
        explanation.scratch,
        key=lambda site: (site.storage != "scratch", -depths.get(site.loop or 0, 0), -len(site.stores + site.loads)),
    )


def costliest(explanation: Explanation) -> list[ScratchSite]:
    """Those to mark under the plot. Moves between registers would hide the ones in memory."""
    return [site for site in explanation.scratch if site.storage == "scratch"] or list(explanation.scratch)


def loads_text(loop: Loop) -> str:
    by_space: dict[str, list[str]] = {}
    for load in loop.loads:
        by_space.setdefault(_SPACES.get(load.space, load.space), []).append(f"{load.loads}\u00d7{load.width}B")
    return ", ".join(f"{space} {' '.join(widths)}" for space, widths in by_space.items())


def arguments_text(explanation: Explanation) -> str:
    if explanation.unread_arguments is None:
        return f"cannot tell which are read: {explanation.why_arguments_unknown}"
    names = [one.name or f"arg {one.position} (offset {one.offset})" for one in explanation.unread_arguments]
    return f"never reads {', '.join(names)}" if names else "no unread one was found"
