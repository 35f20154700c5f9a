"""The program that runs LLVM, which ends its process on most errors. `process.py` starts it and gives the protocol.

It imports nothing of hsamd, so it starts quickly and works however hsamd was found.
"""

import marshal
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from itertools import chain
from typing import Any

TRIPLE = "amdgcn-amd-amdhsa"
_BEYOND_UTF8 = re.compile("[\udc80-\udcff]")
_PLACE = re.compile(r"<string>:(\d+):(\d+): error: (.*)\n(.*)")
_ALIAS = re.compile(r'^(@[^\s"]+|@"[^"]*") = [a-z_ ]*?(?=(?:\w*unnamed_addr )?alias )', re.M)
_INLINE_ASSEMBLY = re.compile(r' asm (?:(?:sideeffect|alignstack|inteldialect|unwind) )*"[^"]')
_PRINTF_ALLOC = " @__printf_alloc("
_NOT_EXPORTED = ("internal", "private", "appending", "available_externally")

llvm: Any
"""`llvmlite.binding`, once `main` knows where it is."""


def read(source: bytes | str, verify: bool = True) -> str:
    """Bitcode or text, printed as this LLVM prints it."""
    with llvm.create_context() as context, _parsed(source, context) as module:
        if verify:
            module.triple = module.triple or TRIPLE  # Some of the verifier's rules depend on it.
            module.verify()
        return str(module)


def try_feature(name: str) -> None:
    """LLVM prints a warning if it does not know it."""
    _machine.__wrapped__(features=f"-{name}").close()


def add_libraries(ir: str, libraries: list[tuple[str, bytes | str, bool]]) -> tuple[str, list[tuple[str, str]]]:
    """The module, with private copies of what it needs from the libraries. Of two definitions the first counts.

    With it come the `__oclc_*` constants that each library defines, after its name.
    """
    constants = []
    own_aliases = set(_ALIAS.findall(ir))

    def make_internal(alias: re.Match[str]) -> str:
        return alias[0] if alias[1] in own_aliases else f"{alias[1]} = internal "

    with llvm.create_context() as context, _parsed(ir, context) as module:
        own = _exported_names(module)
        if _PRINTF_ALLOC in ir:
            own.add("__printf_alloc")  # Nothing calls it before the optimiser has run.
        for name, source, is_whole in libraries:
            try:
                constants.append((name, _link(module, source, is_whole, context)))
            except RuntimeError as error:
                raise RuntimeError(f"{name}: {error}") from None
        for value in _exported(module):
            if value.name not in own:
                value.linkage = "internal"
        linked = _without_unused(module)
        # llvmlite cannot reach aliases, so they are changed in the text.
        private = _ALIAS.sub(make_internal, linked)
        if private == linked:
            return linked, constants
        with _parsed(private, context) as again:
            return _without_unused(again), constants


def build(ir: str, processor: str, features: str, level: int, not_inferred: str) -> tuple[str, bytes | str]:
    """The final IR, which the back end's own passes have changed too, and the relocatable object.

    llvmlite has no AMDGPU assembler, so a module with inline assembly comes back as assembly instead.
    What the optimiser adds that matches the pattern `not_inferred` is taken out again.
    """
    # These attributes are copied into the target machine's options, where the next module would find them.
    create = _machine.__wrapped__ if '-fp-math"="true"' in ir else _machine
    machine = create(processor, features, level)
    with llvm.create_context() as context, ExitStack() as modules:
        module = modules.enter_context(_parsed(ir, context))
        module.data_layout = _data_layout()
        tuning = llvm.create_pipeline_tuning_options(level)
        tuning.loop_vectorization = tuning.slp_vectorization = level > 1  # As opt and clang do.
        with llvm.create_pass_builder(machine, tuning) as builder, _disposing(builder.getModulePassManager()) as passes:
            passes.run(module, builder)
        if not_inferred:
            context = modules.enter_context(llvm.create_context())  # In the same one, structs would be renamed.
            module = modules.enter_context(_parsed(re.sub(not_inferred, "", str(module)), context))
        exported = _exported_names(module) & {function.name for function in module.functions}
        needs_assembler = " asm " in ir and _INLINE_ASSEMBLY.search(str(module))
        output = machine.emit_assembly(module) if needs_assembler else machine.emit_object(module)
        if removed := exported - _exported_names(module):
            raise RuntimeError(f"{processor} cannot run '{min(removed)}'")
        return str(module), output


@lru_cache(maxsize=16)
def _machine(processor: str = "", features: str = "", level: int = 0) -> Any:
    """Kept, since filling its tables is a quarter of the work for a small kernel."""
    return llvm.Target.from_triple(TRIPLE).create_target_machine(processor, features, level, "pic", "default")


@lru_cache(maxsize=1)
def _data_layout() -> str:
    return str(_machine().target_data)


def _parsed(source: bytes | str, context: Any) -> Any:
    if isinstance(source, bytes):
        return llvm.parse_bitcode(source, context)
    # The parser takes alignments that are not stated from the layout, so it must have one. The text's own wins.
    defaults = f'target triple = "{TRIPLE}" target datalayout = "{_data_layout()}"\n'
    escaped = _BEYOND_UTF8.sub(lambda byte: f"\\{ord(byte[0]) & 0xFF:02X}", source).replace("\0", "\\00")
    try:
        return llvm.parse_assembly(defaults + escaped, context)
    except RuntimeError as error:
        if found := _PLACE.search(str(error)):
            line, column, problem, text = found.groups()
            shown = f", in '{text.strip()[:120]}'" if text.strip() else ""
            raise RuntimeError(f"line {int(line) - 1}, column {column}: {problem}{shown}") from None
        raise


def _exported(module: Any) -> list[Any]:
    values = chain(module.functions, module.global_variables)
    return [value for value in values if not value.is_declaration and value.linkage.name not in _NOT_EXPORTED]


def _exported_names(module: Any) -> set[str]:
    return {value.name for value in _exported(module)}


def _link(module: Any, source: bytes | str, is_whole: bool, context: Any) -> str:
    """Returns the library's `__oclc_*` constants. Linked whole, it serves later libraries too."""
    defined = _exported_names(module)
    with _parsed(source, context) as library:
        if library.triple and not library.triple.startswith(("amdgcn", "amdgpu")):
            raise RuntimeError(f"this library is for {library.triple}, not {TRIPLE}")
        library.triple, library.data_layout = module.triple, module.data_layout
        for value in _exported(library) if is_whole else ():
            value.linkage = "linkonce_odr" if value.name in defined else "weak_odr"
        constants = "\n".join(str(value) for value in library.global_variables if value.name.startswith("__oclc_"))
        module.link_in(library)
        return constants


def _without_unused(module: Any) -> str:
    with (
        llvm.create_pass_builder(_machine(), llvm.create_pipeline_tuning_options(0)) as builder,
        _disposing(llvm.create_new_module_pass_manager()) as passes,
    ):
        passes.add_global_dead_code_eliminate_pass()
        passes.run(module, builder)
    module.verify()
    return str(module)


@contextmanager
def _disposing(passes: Any) -> Iterator[Any]:
    """Closing a pass manager frees nothing in llvmlite 0.50: an empty `_dispose` hides the real one."""
    try:
        yield passes
    finally:
        llvm.newpassmanagers.NewPassManager._dispose(passes)
        passes.detach()


def main(llvmlite_home: str, marker: str) -> None:
    global llvm
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # What Ctrl-C means is the caller's decision.
    with suppress(ImportError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # An abort is only LLVM's way to say no.
    sys.path.append(llvmlite_home)
    import llvmlite.binding

    llvm = llvmlite.binding
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    # The back end deletes a function that needs a feature which the GPU lacks, and says so only if asked.
    llvm.set_option("hsamd", "-pass-remarks=amdgpu-remove-incompatible-functions")
    operations: dict[str, Any] = {function.__name__: function for function in (read, try_feature, add_libraries, build)}
    while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
        operation, arguments = marshal.load(sys.stdin.buffer)
        try:
            reply: tuple[str | None, Any] = None, operations[operation](*arguments)
        except (RuntimeError, UnicodeError) as error:
            reply = str(error), None
        sys.stdout.buffer.write(f"<{marker}".encode() + marshal.dumps(reply) + f"{marker}>".encode())
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
