"""Operations in MLIR text: the generic form, and the custom forms of TOSA, `func` and modules.

Another dialect's custom form is passed over up to a line that starts a statement, keeping its results and regions.
"""

import re
from collections.abc import Callable, Sequence
from typing import Any

from hsamd.lowering.tosa.graph import Block, FunctionType, Graph, Op, Type, Value
from hsamd.lowering.tosa.mlir.syntax import BARE, NAME, QUOTED, SPACE, WORD, Reader, token

_USE = r"%[\w$.-]++(?:#\d+)?+"
_VALUE, _VALUES = token(_USE), token(rf"{_USE}(?:, {_USE})*+")
_RESULT = re.compile(rf"(%[\w$.-]++)(?::(\d{{1,4}}))?{SPACE}([,=]){SPACE}")
_LABEL = token(r"\^[\w$.-]+")
_ALIAS = token(r"[!#][\w$.-]+(?=\s*=)")
_RESOURCE = re.compile(r'([\w$.-]+|"[^"\n]*")\s*:\s*"0x')
_FOREIGN_TOKEN = token(rf"[\w$.^@#!%-]+|{QUOTED}|\S")
_RESULTS = r"%[\w$.:%, -]+="
_OPENS_REGION = re.compile(rf"\{{(?!{SPACE}(?:{BARE}|{QUOTED})\s*[=,])[ \t]*(?:\r?\n|//|{_RESULTS}|\^|\"?tosa\.)")
"""Not a dictionary, which may take several lines too."""
_CLAUSE = token(r"[a-z_]\w*+(?=[(<])")
_SHORT_NAMES = {
    **{name: f"builtin.{name}" for name in ("module", "unrealized_conversion_cast")},
    **{name: f"func.{name}" for name in ("return", "call", "call_indirect", "constant")},
}
_STATEMENT = re.compile(rf'{_RESULTS}|"|\^|\{{-#|[!#][\w$.-]+\s*=|[A-Za-z_]\w*\.|(?:{"|".join(_SHORT_NAMES)})\b(?!\()')
_ISOLATED = ("builtin.module", "func.func")


def parse(name: str, text: str) -> Graph:
    """Raises `UnreadableGraph`."""
    if "\r" in text:  # Alone, it ends a line too.
        text = re.sub(r"\r(?!\n)", "\n", text)
    parser = _Parser(name, text)
    return Graph(name, parser.top_level(), parser.locate)


class _Parser(Reader):
    def __init__(self, name: str, text: str) -> None:
        super().__init__(name, text)
        self.values: dict[str, Value] = {}
        self.custom_forms: dict[str, Callable[[Op], Sequence[Type]]] = {
            "builtin.module": self.module,
            "func.func": self.function,
            "func.return": self.terminator,
            "func.call": self.call,
            "arith.constant": self.constant,
            "tosa.yield": self.terminator,
            "tosa.cond_if": self.cond_if,
            "tosa.while_loop": self.while_loop,
            "tosa.variable": self.variable,
            "tosa.variable_read": self.variable_read,
            "tosa.variable_write": self.variable_write,
        }

    def top_level(self) -> Op:
        root = Op("builtin.module", 0, None)
        ops: list[Op] = []
        while self.position < len(self.text):
            if alias := self.take(_ALIAS):
                if alias in self.aliases:
                    self.fail(f"{alias} is defined twice", self.token_end - len(alias))
                self.expect("=")
                self.aliases[alias] = self.type() if alias[0] == "!" else self.attribute()
            elif self.at("{-#"):
                self.read_resources()
            else:
                ops.append(self.operation(root))
        if len(ops) == 1 and ops[0].name == root.name:
            ops[0].parent = None
            return ops[0]
        root.regions.append([Block([], ops)])
        return root

    def read_resources(self) -> None:
        end = self.text.find("#-}", self.position)
        if end < 0:
            self.fail("this '{-#' is never closed")
        while match := _RESOURCE.search(self.text, self.position, end):
            closing = self.text.find('"', match.end(), end)
            if closing < 0:
                self.fail("this string is never closed", match.start())
            self.resources[match[1].strip('"')] = match.end(), closing
            self.move_to(closing + 1)
        self.move_to(end + 3)

    def operation(self, parent: Op) -> Op:
        start, names = self.position, self.result_names()
        offset, name = self.position, self.take(NAME) or self.expected("an operation")
        is_generic = name[0] == '"'
        op = Op(name[1:-1] if is_generic else _SHORT_NAMES.get(name, name), offset, parent)
        # Within its own regions, a dialect may leave out its name.
        if "." not in op.name and not is_generic and parent.name.startswith(("builtin.", "func.", "tosa.")):
            self.fail(f"expected an operation, found '{op.name}'", offset)
        types: Sequence[Type | None]
        if is_generic:
            types = self.generic(op)
        elif op.name in self.custom_forms:
            types = self.custom_forms[op.name](op)
        else:
            types = self.functional(op) if name.startswith("tosa.") else self.foreign(op, len(names))
        self.skip_location()
        if names and len(names) != len(types):
            self.fail(f"{op.name} has {len(types)} results, but {len(names)} are named", start)
        for index, of in enumerate(types):
            op.results.append(self.define(Value(names[index], of, op), start) if names else Value("", of, op))
        return op

    def result_names(self) -> list[str]:
        """`%a, %b:2 =` names `%a`, `%b` and `%b#1`."""
        names = []
        while match := _RESULT.match(self.text, self.position):
            self.position = match.end()
            name, count, separator = match.groups()
            names.append(name)
            if count:
                names += (f"{name}#{index}" for index in range(1, int(count)))
            if separator == "=":
                return names
        return self.expected("a result's name and '='") if names or self.at("%") else names

    # Values

    def define(self, value: Value, offset: int) -> Value:
        if self.values.setdefault(value.name, value) is not value:
            self.fail(f"{value.name} is defined twice", offset)
        return value

    def operand(self) -> Value:
        offset = self.position
        return self.named(self.take(_VALUE) or self.expected("a value"), offset)

    def named(self, name: str, offset: int) -> Value:
        return self.values.get(name.removesuffix("#0")) or self.fail(f"{name} is not defined", offset)

    def operands(self) -> list[Value]:
        found: list[Value] = []
        while run := self.take(_VALUES):
            offset = self.token_end - len(run)
            for name in run.split(", "):
                found.append(self.values.get(name) or self.named(name, offset))
                offset += len(name) + 2
            if not self.accept(","):
                return found
        return self.expected("a value") if found else found

    def bind(self, op: Op, types: Sequence[Type]) -> None:
        """Hold the operands to the types that the operation states for them."""
        if len(types) != len(op.operands):
            self.fail(f"{op.name} has {len(op.operands)} operands, but states {len(types)} types", op.offset)
        for index, value in enumerate(op.operands):
            if value.type is None:
                value.type = types[index]
            elif value.type != types[index]:
                self.fail(f"{value.name} is a {value.type}, but {op.name} takes it for a {types[index]}", op.offset)

    def signature(self, op: Op) -> Sequence[Type]:
        inputs, results = self.stated_types()
        self.bind(op, inputs)
        return results

    def optional_attributes(self, op: Op) -> None:
        if self.at(("<", "{")):
            op.attributes |= self.attributes()

    # Regions

    def argument(self, attributes: list[dict[str, Any]] | None = None) -> Value:
        """A function that is only declared names no arguments."""
        name = self.take(_VALUE)
        if name:
            self.expect(":")
        value = Value(name or "", self.type())
        if attributes is not None:
            attributes.append(self.dictionary() if self.at("{") else {})
        self.skip_location()
        return value

    def region(self, op: Op, arguments: Sequence[Value] = ()) -> None:
        outer, count = self.values, len(self.values)
        if op.name in _ISOLATED:
            self.values = {}
        self.expect("{")
        blocks = [self.block(op, arguments, op.offset)] if arguments or not self.at("^") else []
        while not self.accept("}"):
            start, _ = self.position, self.take(_LABEL) or self.expected("a block's name")
            labelled = self.listed(self.argument, ")") if self.accept("(") else []
            self.expect(":")
            blocks.append(self.block(op, labelled, start))
        self.values = outer
        while len(outer) > count:
            outer.popitem()
        op.regions.append(blocks)

    def block(self, parent: Op, arguments: Sequence[Value], offset: int) -> Block:
        def operations() -> list[Op]:
            ops = []
            while not self.at(("}", "^")):
                ops.append(self.operation(parent))
            return ops

        return Block([self.define(value, offset) for value in arguments], self.nested(operations))

    def assignments(self, op: Op) -> list[str]:
        """`(%inner = %outer, ...)`: the outer values are operands, and the inner names are returned."""

        def assignment() -> str:
            name = self.take(_VALUE) or self.expected("a value")
            self.expect("=")
            op.operands.append(self.operand())
            return name

        return self.listed(assignment, ")") if self.accept("(") else []

    # The forms of operations. Each returns the types of its results.

    def generic(self, op: Op) -> Sequence[Type]:
        self.expect("(")
        op.operands = self.operands()
        self.expect(")")
        if self.at("["):
            self.bracketed()
        if self.at("<"):
            self.optional_attributes(op)
        if self.accept("("):
            self.listed(lambda: self.region(op), ")")
        self.optional_attributes(op)
        return self.signature(op)

    def functional(self, op: Op) -> Sequence[Type]:
        """MLIR 22 writes `{axis = 0 : i32, nan_mode = IGNORE}`, and later ones `axis(0) nan_mode<IGNORE>`."""
        op.operands = self.operands()
        while not self.at((":", "{")) and (key := self.take(_CLAUSE)):
            if key in op.attributes:
                self.fail("an attribute is given twice", self.token_end - len(key))
            closing = ")" if self.at("(") else ">"
            self.move_to(self.position + 1)
            op.attributes[key] = self.attribute()
            self.expect(closing)
        self.optional_attributes(op)
        return self.signature(op)

    def module(self, op: Op) -> Sequence[Type]:
        if self.at("@"):
            op.attributes["sym_name"] = self.symbol()
        if self.keyword("attributes"):
            op.attributes |= self.dictionary()
        self.region(op)
        return ()

    def function(self, op: Op) -> Sequence[Type]:
        if visibility := self.take(WORD):
            op.attributes["sym_visibility"] = visibility
        op.attributes |= {"sym_name": self.symbol(), "arg_attrs": [], "res_attrs": []}
        self.expect("(")
        arguments, results = self.listed(lambda: self.argument(op.attributes["arg_attrs"]), ")"), []
        if self.accept("->"):
            if self.accept("("):
                results = self.listed(lambda: self.argument(op.attributes["res_attrs"]), ")")
            else:
                results = [self.argument()]
        sides = (tuple(value.type for value in side if value.type is not None) for side in (arguments, results))
        op.attributes["function_type"] = FunctionType(*sides)
        if self.keyword("attributes"):
            op.attributes |= self.dictionary()
        if self.at("{") and not self.at("{-#"):
            self.region(op, [value for value in arguments if value.name])
        return ()

    def terminator(self, op: Op) -> Sequence[Type]:
        self.optional_attributes(op)
        op.operands = self.operands()
        self.optional_attributes(op)
        if op.operands:
            self.expect(":")
            types = [self.type()]
            while self.accept(","):
                types.append(self.type())
            self.bind(op, types)
        return ()

    def call(self, op: Op) -> Sequence[Type]:
        op.attributes["callee"] = self.symbol()
        return self.generic(op)

    def constant(self, op: Op) -> Sequence[Type]:
        self.optional_attributes(op)
        value = op.attributes["value"] = self.attribute()
        return [getattr(value, "type", None)]  # type: ignore[list-item]

    def cond_if(self, op: Op) -> Sequence[Type]:
        op.operands = [self.operand()]
        has_arguments = self.at("(")
        self.assignments(op)
        self.expect(":")
        condition = self.type()
        inputs, results = (
            self.function_type() if has_arguments else ((), self.result_types() if self.accept("->") else ())
        )
        self.bind(op, [condition, *inputs])
        self.region(op)
        if self.keyword("else"):
            self.region(op)
        self.optional_attributes(op)
        return results

    def while_loop(self, op: Op) -> Sequence[Type]:
        names = self.assignments(op)
        results = self.signature(op)
        self.region(op, [Value(name, operand.type) for name, operand in zip(names, op.operands, strict=True)])
        self.expect("do")
        self.region(op)
        if self.keyword("attributes"):
            op.attributes |= self.dictionary()
        return results

    def variable(self, op: Op) -> Sequence[Type]:
        """With the attributes of its generic form: `var_shape` is a list here, and a `Constant` there."""
        op.attributes["sym_name"] = self.symbol()
        self.optional_attributes(op)
        if self.accept("="):
            value = op.attributes["initial_value"] = self.attribute()
            stated = getattr(value, "type", None)
        else:
            self.expect(":")
            stated = self.type()
        shape = getattr(stated, "shape", None)
        if shape is None:
            self.fail("a variable must be a ranked tensor", op.offset)
        op.attributes |= {"var_shape": list(shape), "type": getattr(stated, "element", None)}
        return ()

    def variable_read(self, op: Op) -> Sequence[Type]:
        op.attributes["name"] = self.symbol()
        self.optional_attributes(op)
        self.expect(":")
        return [self.type()]

    def variable_write(self, op: Op) -> Sequence[Type]:
        op.attributes["name"] = self.symbol()
        self.optional_attributes(op)
        self.expect(",")
        return self.terminator(op)

    def at_next_statement(self) -> bool:
        starts_a_line = self.text.find("\n", self.token_end, self.position) >= 0
        return starts_a_line and _STATEMENT.match(self.text, self.position) is not None

    def foreign(self, op: Op, result_count: int) -> Sequence[Type | None]:
        introduced: list[Value] = []
        start, open_brackets = self.position, 0
        while self.position < len(self.text) and not self.at("}") and (open_brackets or not self.at_next_statement()):
            if _OPENS_REGION.match(self.text, self.position):
                self.region(op, introduced)
                introduced = []
            elif self.at(("{", "<")):
                self.bracketed()
            elif name := self.take(_VALUE):
                # A name that is new here is an argument of the region that follows.
                if name.removesuffix("#0") not in self.values and all(name != value.name for value in introduced):
                    introduced.append(Value(name, None))
            elif not self.accept("->"):
                open_brackets += self.at(("(", "[")) - self.at((")", "]"))
                self.take(_FOREIGN_TOKEN)
        if open_brackets:
            self.fail(f"the brackets of {op.name} do not pair up", start)
        return [None] * result_count
