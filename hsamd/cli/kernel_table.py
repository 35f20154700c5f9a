"""The table of `kernels`, and below it for a single kernel, what its next wave would take."""

from collections import Counter
from collections.abc import Callable
from operator import attrgetter

from hsamd.analysis.names import shorten
from hsamd.analysis.resources import KernelRow, RowWithUsage
from hsamd.cli.console import Console
from hsamd.cli.labels import abbreviated, labels_of, needs_source, reading_order, shorten_label
from hsamd.cli.rows import Figure, keep_end, print_table
from hsamd.schemas.display import counted, printable
from hsamd.schemas.gpu.occupancy import Usage

_HEADINGS = (
    "kernel",
    "configuration",
    "target",
    "vgprs",
    "agprs",
    "sgprs",
    "spills",
    "scratch",
    "lds",
    "waves",
    "limiter",
    "hostcall",
    "source",
)
_DISPENSABLE = ("agprs", "hostcall", "sgprs", "limiter")


def print_kernel_table(console: Console, found: list[RowWithUsage], sorted_by: str | None) -> None:
    if not sorted_by and all(row.configuration for row, _ in found):  # Triton names its folders by hash.
        found = sorted(found, key=lambda one: reading_order(one[0]))
    rows = [row for row, _ in found]
    shown = {"agprs": any(row.agprs for row in rows), "hostcall": any(row.hostcall for row in rows)}
    shown["configuration"] = any(row.configuration for row in rows)
    shown["source"] = len({row.source for row in rows}) > 1
    extra = [sorted_by] if sorted_by in ("kernarg_size", "wavefront_size", "max_workgroup_size", "code_size") else []
    headings = [*(heading for heading in _HEADINGS if shown.get(heading, True)), *map(str, extra)]
    derived: dict[str, Callable[[KernelRow], object]] = {
        "kernel": attrgetter("demangled"),
        "spills": _spills,
        "waves": lambda row: Figure(f"≤{row.occupancy}") if row.occupancy_is_upper_bound else row.occupancy,
    }
    labels = labels_of(rows)
    columns = (
        labels if name == "configuration" else map(derived.get(name) or attrgetter(name), rows) for name in headings
    )
    narrowing = {"kernel": shorten, "configuration": shorten_label, "source": keep_end}
    dispensable = _DISPENSABLE if needs_source(rows) else ("source", *_DISPENSABLE)
    print_table(
        console, headings, list(zip(*columns, strict=True)), narrowing, dispensable, {"configuration": abbreviated}
    )
    if not rows and not console.has_failed:
        console.say("no kernel to show")
    if len({row.name for row in rows}) == 1:
        labelled = (
            (row._replace(configuration=label), usage) for (row, usage), label in zip(found, labels, strict=True)
        )
        _print_advice(console, [(row, _advice(row, usage)) for row, usage in labelled if usage])


def _print_advice(console: Console, advised: list[tuple[KernelRow, str]]) -> None:
    """Each line starts with as much as it takes to tell whose it is."""
    distinct = {(row.target, row.configuration, advice): row for row, advice in advised}
    uses = Counter(key[:2] for key in distinct)
    for (target, configuration, advice), row in distinct.items():
        whose = filter(None, [target, configuration, row.source if uses[target, configuration] > 1 else None])
        console.print(printable(f"{', '.join(whose)}: {advice}") + "\n")


def _spills(row: KernelRow) -> str | int | None:
    if not (row.vgpr_spills or row.sgpr_spills):
        return row.vgpr_spills
    spilt = [f"{count}{kind}" for count, kind in ((row.vgpr_spills, "v"), (row.sgpr_spills, "s")) if count]
    return "+".join(spilt)


def _advice(row: KernelRow, usage: Usage) -> str:
    if allowed := usage.launchable_size:
        limit = "allows at most" if allowed == row.max_workgroup_size and allowed < usage.workgroup_size else "requires"
        return f"cannot launch with {usage.workgroup_size} work-items; the kernel {limit} {allowed}"
    if (excess := usage.lds - usage.gpu.max_lds) > 0:
        return f"cannot launch; its {usage.lds:,} bytes of LDS are {excess:,} more than a workgroup can have"
    waves = f"{counted(row.occupancy or 0, 'wave')} per SIMD at {usage.workgroup_size} work-items"
    if row.occupancy_is_upper_bound:
        return f"at most {waves}; it takes dynamic LDS, whose size --dynamic-lds can give"
    saving = usage.next_wave()
    if saving is None:
        return f"{waves}, the most that this GPU runs"
    allocated = (f"{getattr(usage, name)} {name[:-1].upper()}s" for name in usage.from_descriptor)
    if registers := " and ".join(allocated):
        waves += f", with the {registers} that the descriptor allocates"
    return f"{waves}; the next takes {saving}"
