"""Which element types an operator takes, and the profiles and extensions that they need."""

from hsamd.lowering.tosa.graph import ShapeType
from hsamd.lowering.tosa.options import PROFILES, ValidationOptions
from hsamd.lowering.tosa.validation.operators import Needs
from hsamd.lowering.tosa.validation.subject import Complaints, Subject, element_of

BITS = {
    "i1": 1,
    "i4": 4,
    "i8": 8,
    "i16": 16,
    "i32": 32,
    "i48": 48,
    "f8E4M3FN": 8,
    "f8E5M2": 8,
    "f16": 16,
    "bf16": 16,
    "f32": 32,
}
DRAFT_BITS = {"i64": 64, "f4E2M1FN": 4, "f6E2M3FN": 6, "f6E3M2FN": 6, "f8E8M0FNU": 8, "!tosa.mxint8": 8}
_UNSIGNED = ("ui8", "ui16", "ui32")
_ROUNDING_EXTENSIONS = {"DOUBLE_ROUND": "doubleround", "INEXACT_ROUND": "inexactround"}


def legal_types(subject: Subject) -> Complaints:
    complaints = list(dict.fromkeys(_foreign_elements(subject)))
    return iter(complaints) if complaints else _combination(subject)


def _foreign_elements(subject: Subject) -> Complaints:
    is_rescale = subject.op.name == "tosa.rescale"
    for _, value in subject.values:
        element = element_of(value)
        if element.quantisation:
            yield f"{element} is quantised; TOSA takes the storage type, with a zero point and tosa.rescale"
        elif element.name in BITS or isinstance(value.type, ShapeType):
            pass
        elif element.name in DRAFT_BITS:
            # mlir-opt lets these through the operators that only hand values on, such as custom and cond_if.
            if subject.operator.rows:
                yield f"{element} is from the draft of TOSA 1.1; no profile or extension of 1.0 has it"
        elif element.name in _UNSIGNED and is_rescale:
            if subject.options.strict_operation_spec_alignment:
                yield f"{element} is not a TOSA type; use {element.name[1:]} with input_unsigned or output_unsigned"
        else:
            yield f"{element} is not a TOSA type; no profile or extension has it"


def _described(subject: Subject, row: tuple[str, ...]) -> str:
    if len(set(row)) == 1:
        return row[0]
    return ", ".join(f"{name} {element}" for name, element in zip(subject.operator.typed, row, strict=True))


def _combination(subject: Subject) -> Complaints:
    rows, row = subject.operator.rows, subject.row
    if rows.get(row) == ("draft",):
        yield f"with {_described(subject, row)} is from the draft of TOSA 1.1; no profile or extension of 1.0 has it"
    elif rows and row not in rows:
        released = (other for other, needs in rows.items() if needs != ("draft",))
        nearest = max(released, key=lambda other: sum(map(str.__eq__, row, other)))
        yield (
            f"no profile or extension takes {_described(subject, row)}; "
            f"the nearest is {_described(subject, nearest)}, with {_spelt(rows[nearest])}"
        )


def availability(subject: Subject) -> Complaints:
    options, operator = subject.options, subject.operator
    if options.profile is None and not options.extensions:
        return
    row = subject.row
    if missing := _missing(operator.rows.get(row, operator.needs), options):
        yield f"{_described(subject, row) if row else 'the operator'} needs {_spelt(missing)}"
    if subject.op.name == "tosa.rescale":
        mode = subject.attributes["rounding_mode"]
        if mode in _ROUNDING_EXTENSIONS and (missing := _missing((_ROUNDING_EXTENSIONS[mode],), options)):
            yield f"rounding_mode {mode} needs {_spelt(missing)}"


def _missing(needs: Needs, options: ValidationOptions) -> Needs:
    """What is only in the draft is reported as a type."""
    enabled = {*(options.profile or PROFILES), *options.extensions, "draft"}
    return tuple(need for need in needs if enabled.isdisjoint(need.split("|")))


def _spelt(needs: Needs) -> str:
    return " and ".join(
        f"{'profile' if need.startswith('pro_') else 'extension'} {need.replace('|', ' or ')}" for need in needs
    )
