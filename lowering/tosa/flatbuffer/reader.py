"""From a flatbuffer's regions to the graph that its MLIR text would give. An operator's place is its number."""

from collections.abc import Iterator
from typing import Any, NoReturn

from hsamd.lowering.ir.locations import Location
from hsamd.lowering.tosa.element_types import element_info, number_from
from hsamd.lowering.tosa.flatbuffer import numbering as n
from hsamd.lowering.tosa.flatbuffer.elements import Elements
from hsamd.lowering.tosa.flatbuffer.tables import FlatBuffer, Table
from hsamd.lowering.tosa.graph import (
    CONSTANTS,
    EXPORT_AGAIN,
    MAX_NESTING,
    Block,
    Element,
    FunctionType,
    Graph,
    Op,
    ShapeType,
    TensorType,
    Type,
    UnreadableGraph,
    Value,
)
from hsamd.schemas.errors import InputError

_Defined = dict[str, tuple[Value, Table]]
"""A block's tensors and shapes by name."""


def read(name: str, data: memoryview) -> Graph:
    """Raises `UnreadableGraph`."""
    reader = _Reader(name, FlatBuffer(data))
    try:
        return Graph(name, reader.module(), reader.locate)
    except InputError as error:
        raise UnreadableGraph(name, str(error)) from None


def _fail(cause: str) -> NoReturn:
    raise InputError(cause)


def _element(number: int) -> Element:
    return Element(n.ELEMENTS.get(number, f"type_{number}"))


def _tensor_type(tensor: Table) -> TensorType:
    shape = tuple(size if size >= 0 else None for size in tensor.integers(n.Tensor.SHAPE))
    is_unranked = tensor.number(n.Tensor.IS_UNRANKED, "?")
    return TensorType(None if is_unranked else shape, _element(tensor.number(n.Tensor.TYPE, "I")))


class _Reader:
    def __init__(self, name: str, file: FlatBuffer) -> None:
        self._name, self._file = name, file
        self._count = 0
        """The operators so far."""
        self._root = Op("builtin.module", 0, None)
        self._regions: dict[str, Table] = {}
        self._variables: dict[str, Op] = {}

    def locate(self, offset: int) -> Location:
        return Location(self._name, max(offset, 1))

    def module(self) -> Op:
        version = self._file.root.table(n.Graph.VERSION) or _fail("damaged: it states no version")
        major, minor = (version.number(field, "i") for field in n.Version)
        if major != 1:
            _fail(
                f"it is TOSA {major}.{minor}, " + (f"from before TOSA 1.0; {EXPORT_AGAIN}" if major == 0 else "not 1")
            )
        self._regions = {region.string(n.Region.NAME): region for region in self._file.root.tables(n.Graph.REGIONS)}
        function = Op("func.func", 0, self._root)
        block = self._region("main" if "main" in self._regions else next(iter(self._regions), "main"), function, 1)
        sides = (
            tuple(value.type for value in side if value.type) for side in (block.arguments, block.ops[-1].operands)
        )
        function.attributes = {"sym_name": "main", "function_type": FunctionType(*sides)}
        self._root.regions.append([Block([], [*self._variables.values(), function])])
        return self._root

    def _region(self, name: str, parent: Op, depth: int) -> Block:
        if depth > MAX_NESTING:
            _fail(f"nested more than {MAX_NESTING} deep")
        blocks = (self._regions.get(name) or _fail(f"there is no region '{name}'")).tables(n.Region.BLOCKS)
        if len(blocks) != 1:
            _fail(f"the region '{name}' has {len(blocks)} blocks; expected 1")
        (table,) = blocks
        defined = self._defined(table)
        arguments = _values(table, n.Block.INPUTS, defined)
        ops = [self._operation(one, defined, parent, depth) for one in table.tables(n.Block.OPERATORS)]
        last = Op("func.return" if depth == 1 else "tosa.yield", self._count, parent)
        last.operands = _values(table, n.Block.OUTPUTS, defined)
        block = Block(arguments, list(_in_running_order([*filter(None, ops), last], arguments)))
        parent.regions.append([block])
        return block

    def _defined(self, block: Table) -> _Defined:
        defined: _Defined = {}
        tensors: list[tuple[Type, Table]] = [(_tensor_type(table), table) for table in block.tables(n.Block.TENSORS)]
        tensors += [(ShapeType(table.number(n.Shape.RANK, "I")), table) for table in block.tables(n.Block.SHAPES)]
        for of, table in tensors:
            if (name := table.string(n.Tensor.NAME)) in defined:
                _fail(f"{name} is defined twice")
            defined[name] = Value(name, of), table
            if isinstance(of, TensorType) and table.number(n.Tensor.IS_VARIABLE, "?"):
                variable, name = Op("tosa.variable", 0, self._root), table.string(n.Tensor.VARIABLE_NAME) or name
                variable.attributes = {"sym_name": name, "var_shape": list(of.shape or ()), "type": of.element}
                self._variables[name] = variable
        return defined

    def _operation(self, table: Table, defined: _Defined, parent: Op, depth: int) -> Op | None:
        self._count += 1
        number = table.number(n.Operator.OP, "I")
        name = n.OPERATORS.get(number, f"operator_{number}")
        op = Op(f"tosa.{name}", self._count, parent)
        op.operands, op.results = (
            _values(table, n.Operator.INPUTS, defined),
            _values(table, n.Operator.OUTPUTS, defined),
        )
        if name == "variable":
            return None  # Its tensor has declared it.
        if name in ("identity", "variable_read", "variable_write"):
            _access_variable(op, defined)
        for value in op.results:
            if value.producer:
                _fail(f"{value.name} is computed twice")
            value.producer = op
        if op.name in CONSTANTS and op.results:
            op.attributes["values"] = self._elements(*defined[op.results[0].name])
        if name in n.ATTRIBUTES and (attributes := table.table(n.Operator.ATTRIBUTE)):
            if table.number(n.Operator.ATTRIBUTE_TYPE, "B") != number:
                _fail(f"{op.name} has the attributes of another operator")
            for field, key in enumerate(n.ATTRIBUTES[name].split()):
                if key.endswith("_graph"):
                    self._region(attributes.string(field), op, depth + 1)
                elif (attribute := _attribute(attributes, field, key, op)) is not None:
                    op.attributes[key] = attribute
        return op

    def _elements(self, value: Value, table: Table) -> Elements:
        if isinstance(value.type, TensorType):
            # A file of more than 2 GB keeps its weights after the flatbuffer itself.
            of, offset = value.type, table.number(n.Tensor.OFFSET, "Q")
            size = table.number(n.Tensor.SIZE, "Q")
            data = self._file.counted(offset, size) if offset > 1 else table.data(n.Tensor.DATA)
        else:
            of, data = TensorType((table.number(n.Shape.RANK, "I"),), Element("index")), table.data(n.Shape.DATA)
        try:
            return Elements(of, data)
        except ValueError as error:
            _fail(f"{value.name}: {error}")


def _values(table: Table, field: int, defined: _Defined) -> list[Value]:
    return [(defined.get(name) or _fail(f"{name} is not defined"))[0] for name in table.strings(field)]


def _access_variable(op: Op, defined: _Defined) -> None:
    """A variable is a tensor that is copied from or to."""
    for name, values in (("tosa.variable_read", op.operands), ("tosa.variable_write", op.results)):
        if len(values) == 1 and isinstance(values[0].type, TensorType):
            value, table = defined[values[0].name]
            if table.number(n.Tensor.IS_VARIABLE, "?"):
                op.name, op.attributes["name"] = name, table.string(n.Tensor.VARIABLE_NAME) or value.name
                values.clear()
                return


def _attribute(table: Table, field: int, key: str, op: Op) -> Any:
    """None if the file leaves it open."""
    match key:
        case "axis":
            return table.number(field, "i")
        case "acc_type":
            return _element(table.number(field, "I"))
        case "kernel" | "stride" | "pad" | "out_pad" | "dilation" | "perms":
            return table.integers(field)
        case "operator_name" | "domain_name" | "implementation_attrs":
            return table.string(field)
        case "mode" | "nan_mode" | "rounding_mode":
            number = table.number(field, "I")
            return n.ENUMERATORS[key].get(number, number or None)
        case "min_val" | "max_val":
            of = op.operands[0].type if op.operands else None
            return number_from(table.data(field), element_info(of.element.name)) if isinstance(of, TensorType) else None
    return bool(table.number(field, "?"))


def _in_running_order(ops: list[Op], arguments: list[Value]) -> Iterator[Op]:
    """The file's order, except that an operator follows those that it needs: a file may list them in any order."""
    known, started = set(arguments), set()
    if len(known) < len(arguments) or any(value.producer for value in arguments):
        _fail("an input is listed twice, or is also computed")
    for first in ops:
        path = [] if first in started else [(first, iter(first.operands))]
        while path:
            op, operands = path[-1]
            started.add(op)
            needed = next((value for value in operands if value not in known), None)
            if needed is None:
                known.update(op.results)
                yield path.pop()[0]
            elif needed.producer is None or needed.producer in started:
                _fail(f"{needed.name} " + ("depends on itself" if needed.producer else "is no input and no result"))
            else:
                path.append((needed.producer, iter(needed.producer.operands)))
