"""An operation as the rules see it: its values by name, and the constants behind them."""

from collections.abc import Iterator

from hsamd.lowering.tosa.graph import CONSTANTS, Constant, Element, Op, PartialShape, TensorType, Value, element_count
from hsamd.lowering.tosa.options import ValidationOptions
from hsamd.lowering.tosa.validation.operators import operator

Messages = Iterator[str]
"""What a rule yields: one for each thing that is wrong."""
_LONGEST_SPLAT = 1 << 16


class OpView:
    """The operation must have as many operands and results as its operator."""

    def __init__(self, op: Op, options: ValidationOptions) -> None:
        self.op, self.options = op, options
        self.attributes = op.attributes
        self.operator = operator(op.name)
        self.values = self.operator.values(op)
        self._named = {field.name: value for field, value in reversed(self.values)}
        self.row = tuple([str(self.element(name)).lstrip("su") for name in self.operator.typed])
        """Its element types as the table lists them, which does not tell `ui8` from `i8`."""

    def shape(self, name: str) -> PartialShape | None:
        return shape_of(self._named[name])

    def sizes(self, name: str, rank: int) -> PartialShape:
        """The shape of a value whose rank the operator fixes."""
        return self.shape(name) or (None,) * rank

    def element(self, name: str) -> Element:
        """The element type of an operand or a result, or the type that an attribute gives."""
        return element_of(self._named[name]) if name in self._named else self.attributes[name]

    def constant(self, name: str) -> Constant | None:
        producer = self._named[name].producer
        return constant_of(producer) if producer else None

    def integers(self, name: str, count: int) -> list[int] | None:
        """The `count` elements of an operand, if they are known."""
        constant = self.constant(name)
        return _expanded(constant, count) if constant else None

    def variable_type(self) -> TensorType:
        """Of a `tosa.variable`."""
        sizes = self.attributes["var_shape"]
        if isinstance(sizes, Constant):
            rank = element_count(getattr(sizes.type, "shape", None)) or 0
            sizes = _expanded(sizes, rank) or [None] * bool(rank)
        shape = tuple(size if isinstance(size, int) and size >= 0 else None for size in sizes)
        return TensorType(shape, self.attributes["type"])


def _expanded(constant: Constant, count: int) -> list[int] | None:
    values = constant.integers() or []
    if len(values) == 1 and count <= _LONGEST_SPLAT:
        values *= count
    return values if len(values) == count else None


def constant_of(op: Op) -> Constant | None:
    constant = op.attributes.get(CONSTANTS.get(op.name, ""))
    return constant if isinstance(constant, Constant) else None


def is_constant(value: Value) -> bool:
    return value.producer is not None and value.producer.name in CONSTANTS


def shape_of(value: Value) -> PartialShape | None:
    return value.type.shape if isinstance(value.type, TensorType) else None


def element_of(value: Value) -> Element:
    if isinstance(value.type, TensorType):
        return value.type.element
    if not isinstance(value.type, Element):
        return Element(str(value.type))
    # apply_scale takes scalars and vectors too.
    name = value.type.name
    return Element(name[:-1].rpartition("x")[2]) if name.startswith("vector<") else value.type


def format_shape(shape: PartialShape | None) -> str:
    return "unranked" if shape is None else f"[{', '.join('?' if size is None else str(size) for size in shape)}]"
