"""Which element types an operator takes, and the profiles and extensions that they need."""

from hsamd.lowering.tosa.element_types import element_info
from hsamd.lowering.tosa.graph import ShapeType
from hsamd.lowering.tosa.options import PROFILES, ValidationOptions
from hsamd.lowering.tosa.validation.op_view import Messages, OpView, element_of
from hsamd.lowering.tosa.validation.operators import Needs

_ROUNDING_EXTENSIONS = {"DOUBLE_ROUND": "doubleround", "INEXACT_ROUND": "inexactround"}


def legal_types(view: OpView) -> Messages:
    messages = list(dict.fromkeys(_illegal_elements(view)))
    return iter(messages) if messages else _combination(view)


def _illegal_elements(view: OpView) -> Messages:
    is_rescale = view.op.name == "tosa.rescale"
    for _, value in view.values:
        element = element_of(value)
        status = element_info(element.name).status
        if element.quantisation:
            yield f"{element} is quantised; TOSA takes the storage type, with a zero point and tosa.rescale"
        elif status == "released" or isinstance(value.type, ShapeType):
            pass
        elif status == "draft":
            # mlir-opt lets these through the operators that only hand values on, such as custom and cond_if.
            if view.operator.rows:
                yield f"{element} is from the draft of TOSA 1.1; no profile or extension of 1.0 has it"
        elif status == "unsigned" and is_rescale:
            if view.options.strict_operation_spec_alignment:
                yield f"{element} is not a TOSA type; use {element.name[1:]} with input_unsigned or output_unsigned"
        else:
            yield f"{element} is not a TOSA type; no profile or extension has it"


def _format_row(view: OpView, row: tuple[str, ...]) -> str:
    if len(set(row)) == 1:
        return row[0]
    return ", ".join(f"{name} {element}" for name, element in zip(view.operator.typed, row, strict=True))


def _combination(view: OpView) -> Messages:
    rows, row = view.operator.rows, view.row
    if rows.get(row) == ("draft",):
        yield f"with {_format_row(view, row)} is from the draft of TOSA 1.1; no profile or extension of 1.0 has it"
    elif rows and row not in rows:
        released = (other for other, needs in rows.items() if needs != ("draft",))
        nearest = max(released, key=lambda other: sum(map(str.__eq__, row, other)))
        yield (
            f"no profile or extension takes {_format_row(view, row)}; "
            f"the nearest is {_format_row(view, nearest)}, with {_format_needs(rows[nearest])}"
        )


def availability(view: OpView) -> Messages:
    options, operator = view.options, view.operator
    if options.profile is None and not options.extensions:
        return
    row = view.row
    if missing := _missing(operator.rows.get(row, operator.needs), options):
        yield f"{_format_row(view, row) if row else 'the operator'} needs {_format_needs(missing)}"
    if view.op.name == "tosa.rescale":
        mode = view.attributes["rounding_mode"]
        if mode in _ROUNDING_EXTENSIONS and (missing := _missing((_ROUNDING_EXTENSIONS[mode],), options)):
            yield f"rounding_mode {mode} needs {_format_needs(missing)}"


def _missing(needs: Needs, options: ValidationOptions) -> Needs:
    """What is only in the draft is reported as a type."""
    enabled = {*(options.profile or PROFILES), *options.extensions, "draft"}
    return tuple(need for need in needs if enabled.isdisjoint(need.split("|")))


def _format_needs(needs: Needs) -> str:
    return " and ".join(
        f"{'profile' if need.startswith('pro_') else 'extension'} {need.replace('|', ' or ')}" for need in needs
    )
