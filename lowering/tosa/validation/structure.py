"""What holds between operations: names, the ends of blocks, the types that control flow hands on, and variables."""

from collections import Counter
from collections.abc import Sequence

from hsamd.lowering.tosa.graph import FunctionType, Op, TensorType, Value, are_compatible, element_count
from hsamd.lowering.tosa.validation.op_view import Messages, OpView, element_of, shape_of


def module(op: Op) -> Messages:
    members = (member for region in op.regions for block in region for member in block.ops)
    names = Counter(str(member.attributes.get("sym_name")) for member in members if member.name == "func.func")
    yield from (f"@{name} is defined {count} times" for name, count in names.items() if count > 1)


def function(op: Op) -> Messages:
    stated = op.attributes.get("function_type")
    if not isinstance(stated, FunctionType):
        yield "the attribute function_type is missing"
        return
    for block in (block for region in op.regions for block in region):
        last = block.ops[-1] if block.ops else None
        if last is None:
            # The generic form gives a declaration an empty region.
            if block.arguments or op.attributes.get("sym_visibility", "public") == "public":
                yield "the body must end with a return"
        elif last.name.startswith("tosa.") and last.name != "tosa.yield":
            yield "the body must end with a return"
        elif last.name == "func.return" and tuple(value.type for value in last.operands) != stated.results:
            yield f"returns ({_types(last.operands)}), but its type has ({', '.join(map(str, stated.results))})"


def control_flow(view: OpView) -> Messages:
    op = view.op
    if not op.regions:
        return
    if op.name == "tosa.cond_if":
        conditions, inputs, outputs = op.operands[:1], op.operands[1:], op.results
    else:
        conditions, inputs, outputs = [], op.operands, op.operands
        yield from _match_types("the results", op.results, inputs)
    for name, (block,) in zip(view.operator.regions, op.regions, strict=True):
        yield from _match_types(f"the arguments of {name}", block.arguments, inputs)
        last = block.ops[-1] if block.ops else None
        if last is None or last.name != "tosa.yield":
            yield f"{name} must end with tosa.yield"
        elif name != "cond_graph":
            yield from _match_types(f"the values that {name} yields", last.operands, outputs)
        elif [str(element_of(value)) for value in last.operands] == ["i1"]:
            conditions += last.operands
        else:
            yield f"{name} must yield one tensor of i1"
    for condition in conditions:
        if element_count(shape_of(condition)) not in (None, 1):
            yield f"the condition is a {condition.type}, but must have one element"


def _match_types(what: str, found: Sequence[Value], wanted: Sequence[Value]) -> Messages:
    if len(found) != len(wanted) or not all(
        element_of(a) == element_of(b) and are_compatible(shape_of(a), shape_of(b))
        for a, b in zip(found, wanted, strict=True)
    ):
        yield f"{what} are ({_types(found)}), but must be ({_types(wanted)})"


def _types(values: Sequence[Value]) -> str:
    return ", ".join(str(value.type) for value in values)


class Variables:
    """A rule that remembers the declarations that it has seen."""

    def __init__(self) -> None:
        self.declared: dict[str, TensorType] = {}

    def __call__(self, view: OpView) -> Messages:
        op = view.op
        if op.name == "tosa.variable":
            name = op.attributes["sym_name"]
            if name in self.declared:
                yield f"@{name} is declared twice"
            if op.parent is not None and op.parent.name == "func.func":
                yield f"@{name} must be declared in a module, not in a function"
            self.declared.setdefault(name, view.variable_type())
        elif op.name in ("tosa.variable_read", "tosa.variable_write"):
            name, (value,) = op.attributes["name"], op.operands + op.results
            if name not in self.declared:
                yield f"no tosa.variable before it declares @{name}"
            elif element_count(self.declared[name].shape) is None:
                yield f"@{name} is a {self.declared[name]}, but only a variable whose sizes are known can be used"
            elif value.type != self.declared[name]:
                yield f"@{name} is a {self.declared[name]}, not a {value.type}"
