import random
import re
import struct
from io import BytesIO
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import hsamd
from tests.support import judges
from tests.support.fixtures import assembly, cli, compiled, saved
from tests.support.link_comparison import Loaded, assert_links_like_lld

pytestmark = pytest.mark.filterwarnings("ignore:.*does not state the registers:hsamd.Remark")
GPUS = ["gfx906", "gfx942", "gfx1030", "gfx1100", "gfx1201"]
PRELUDE = """
#define KERNEL __attribute__((global))
#define DEVICE __attribute__((device))
#define VISIBLE __attribute__((visibility("default")))
template <class T> DEVICE __attribute__((noinline)) T twice(T x) { return x + x; }
template <class T> KERNEL void doubling(T* p) { *p = twice(*p); }
template __attribute__((global)) void doubling<int>(int*);
"""
MAIN = """
extern DEVICE VISIBLE int counter;
extern DEVICE VISIBLE int (*volatile table[2])(int);
DEVICE int helper(int);
DEVICE __attribute__((weak)) int choice = 1;
DEVICE VISIBLE int zeros[1000];
DEVICE VISIBLE int* pointers[] = {&counter, &zeros[7], &choice};
DEVICE VISIBLE const char* text = "main";
extern "C" KERNEL void run(int* p) { *p = helper(counter) + table[*p](twice(choice)) + zeros[*p]; }
"""
LIBRARY = """
DEVICE VISIBLE int counter = 5;
DEVICE int choice = 2;
static DEVICE __attribute__((noinline)) int negate(int x) { return -x; }
DEVICE int helper(int x) { return twice(x) * negate(x); }
DEVICE VISIBLE int (*volatile table[2])(int) = {negate, helper};
DEVICE VISIBLE const char* more_text = "library";
"""


def device_code(source, gpu, *options, llvm=22):
    """HIP to a relocatable object."""
    common = ["-x", "hip", "--cuda-device-only", f"--offload-arch={gpu}", "-nogpuinc", "-nogpulib", "-O2", "-fgpu-rdc"]
    bitcode = judges.run(
        f"clang-{llvm}", *common, *options, "-S", "-emit-llvm", "-o", "-", saved(f"{len(source)}.hip", source)
    )
    target = ["-target", "amdgcn-amd-amdhsa", f"-mcpu={gpu}", "-nogpulib", "-O2"]
    return judges.run(f"clang-{llvm}", *target, *options, "-c", "-x", "ir", "-", "-o", "-", input=bitcode)


def program(gpu, *options, llvm=22):
    return [device_code(PRELUDE + part, gpu, *options, llvm=llvm) for part in (MAIN, LIBRARY)]


@pytest.mark.parametrize("options", [(), ("-ffunction-sections", "-fdata-sections")])
@pytest.mark.parametrize("gpu", GPUS)
def test_calls_data_pointers_weak_symbols_and_templates(gpu, options):
    objects = program(gpu, *options)
    linked = assert_links_like_lld(*objects)
    assert [kernel.name for kernel in hsamd.load(linked).metadata.kernels] == ["_Z8doublingIiEvPT_", "run"]
    assert hsamd.link(objects) == linked


@pytest.mark.parametrize(("llvm", "version"), [(14, 3), (16, 4), (19, 5)])
def test_older_compilers_link(llvm, version):
    linked = assert_links_like_lld(*program("gfx90a", f"-mcode-object-version={version}", llvm=llvm))
    assert hsamd.load(linked).version == version


def test_gfx1250_has_its_own_relocations():
    """ROCr's loader is too old for it, so this reads the file."""
    saved("ours.co", hsamd.link(program("gfx1250")))
    elf = ELFFile(BytesIO(Path("ours.co").read_bytes()))
    helper = elf.get_section_by_name(".symtab").get_symbol_by_name("_Z6helperi")[0]["st_value"]
    listing = judges.run("llvm-objdump-22", "--disassemble-symbols=run", "ours.co").decode()
    sums = re.findall(r"s_add_nc_u64 .*// ([0-9A-F]+): \w+ (\w{8}) (\w{8})", listing)
    assert helper in [(int(address, 16) + int(high + low, 16)) % 2**64 for address, low, high in sums]


def test_constructors_run_in_the_order_of_their_priorities():
    def module(name, priority):
        entry = f"[1 x {{ i32, ptr, ptr }}] [{{ i32, ptr, ptr }} {{ i32 {priority}, ptr @{name}, ptr null }}]"
        arrays = "".join(
            f"@llvm.global_{kind} = appending addrspace(1) global {entry}\n" for kind in ("ctors", "dtors")
        )
        return judges.llc(f"{arrays}define internal void @{name}() {{ ret void }}", "gfx1100")

    linked = assert_links_like_lld(module("last", 65535), module("second", 200), module("first", 101))
    assert Loaded(linked).array(".init_array") == [{(name, 0)} for name in ("first", "second", "last")]
    assert [kernel.kind for kernel in hsamd.load(linked).metadata.kernels] == ["init", "fini"]


@pytest.mark.parametrize("options", [["-gdwarf-4"], ["-gdwarf-5", "-gz=zlib"]])
def test_debug_information_agrees_with_llds(options):
    objects = program("gfx1100", *options)

    def functions(linked):
        saved("k.co", linked)
        symbols = Loaded(linked).symbols
        lookups = {
            name: f"--lookup={start + 4}" for name, (start, _) in symbols.items() if name in ("run", "_Z6helperi")
        }
        found = {name: judges.run("llvm-dwarfdump-22", option, "k.co").decode() for name, option in lookups.items()}
        verdict = judges.run("llvm-dwarfdump-22", "--debug-info", "--debug-line", "k.co").decode()
        return {name: re.findall(r"DW_AT_name.*|Line info.*", text) for name, text in found.items()}, re.findall(
            "DW_AT_name.*", verdict
        )

    ours = functions(hsamd.link(objects))
    assert ours == functions(judges.lld(*objects))
    assert 'DW_AT_name\t("helper")' in ours[0]["_Z6helperi"]


def random_program(seed):
    """Several modules of LLVM IR that refer to each other's functions and variables."""
    rng = random.Random(seed)
    count = rng.randint(1, 4)
    things = {
        f"{kind}{i}": (rng.randrange(count), rng.choice(["", "hidden", "protected"]))
        for kind in "fvp"
        for i in range(5)
    }
    modules = []
    for module in range(count):
        lines = []
        for name, (home, visibility) in things.items():
            section = rng.choice(["", "", f', section ".data.{name}"', ', section "custom"'])
            value, pointer = (f"@{kind}{rng.randrange(5)}" for kind in "vp")
            if name[0] == "f":
                body = f"%a = load volatile i32, ptr addrspace(1) {value}\ncall i32 @f{rng.randrange(5)}()\nret i32 %a"
                lines.append(
                    f"define {visibility} i32 @{name}() {{\n{body}\n}}"
                    if home == module
                    else f"declare {visibility} i32 @{name}()"
                )
            elif home != module:
                linkage = "weak" if name[0] == "v" and rng.random() < 0.3 else "external"
                lines.append(
                    f"@{name} = {linkage} {visibility} addrspace(1) global [4 x i32]"
                    + " zeroinitializer" * (linkage == "weak")
                )
            else:
                inner = f"ptr addrspace(1) getelementptr (i8, ptr addrspace(1) {value}, i64 {rng.randrange(16)})"
                contents = rng.choice(["[4 x i32] zeroinitializer", "[4 x i32] [i32 1, i32 2, i32 3, i32 4]"])
                if name[0] == "p":
                    contents = f"{{ ptr addrspace(1), ptr }} {{ {inner}, ptr @f{rng.randrange(5)} }}"
                kind = rng.choice(["global", "constant"]) if not section else "global"
                lines.append(
                    f"@{name} = {visibility} addrspace(1) {kind} {contents}{section}, align {8 << rng.randrange(11)}"
                )
        body = f"%a = call i32 @f{rng.randrange(5)}()\nstore volatile i32 %a, ptr addrspace(1) {pointer}\nret void"
        modules.append("\n".join([*lines, f"define amdgpu_kernel void @k{module}() {{\n{body}\n}}"]))
    gpu, options = rng.choice(GPUS), rng.choice([[], ["--function-sections"], ["--data-sections"]])
    return [judges.llc(module, gpu, *options) for module in modules]


@pytest.mark.parametrize("seed", range(24))
def test_random_programs(seed):
    assert_links_like_lld(*random_program(seed))


def through_assembly(ir, gpu):
    """Only this way does an object without kernels keep the symbols that state its functions' registers."""
    return judges.assemble(judges.llc(ir, gpu, "-filetype=asm"), gpu)


CALLER = """
declare hidden void @heavy()
define internal void @between() noinline { call void @heavy()
 ret void }
define amdgpu_kernel void @calls() "amdgpu-flat-work-group-size"="1,SIZE" { call void @between()
 ret void }
define amdgpu_kernel void @alone() { ret void }
"""
CALLEE = (
    'define hidden void @heavy() "amdgpu-flat-work-group-size"="1,256" { call void asm "", "CLOBBERS"()\n ret void }'
)


@pytest.mark.parametrize(
    ("gpu", "clobbers", "counts"),
    [
        ("gfx906", "~{v199},~{s90}", {"vgpr_count": 200, "sgpr_count": 97}),
        ("gfx90a", "~{v100},~{a9}", {"vgpr_count": 114, "agpr_count": 10}),
        ("gfx1100", "~{v150}", {"vgpr_count": 151}),
    ],
)
def test_register_counts_are_raised_to_what_one_module_would_get(gpu, clobbers, counts):
    caller, callee = CALLER.replace("SIZE", "256"), CALLEE.replace("CLOBBERS", clobbers)
    ours = hsamd.load(hsamd.link([judges.llc(caller, gpu), through_assembly(callee, gpu)]))
    together = hsamd.load(judges.llc(caller.replace("declare hidden void @heavy()", callee), gpu))
    assert ours.metadata.kernels[0].model_dump(include=set(counts)) == counts
    assert ours.metadata.kernels[1].vgpr_count == together.metadata.kernels[1].vgpr_count
    raised, reference = (k.descriptor for built in (ours, together) for k in built.kernels if k.name == "calls")
    assert (raised.rsrc1 & 0x3FF, raised.rsrc3 & 0xF) == (
        reference.rsrc1 & 0x3FF,
        reference.rsrc3 & 0xF,
    )
    assert raised.allocated_vgprs(ours.target_id.gpu) == reference.allocated_vgprs(ours.target_id.gpu)


@pytest.mark.parametrize("order", [1, -1])
def test_a_path_that_returns_to_the_kernels_object(order):
    def function(name, registers, callee):
        body = f'call void asm "", "~{{v{registers - 1}}}"()\n call void @{callee}()'
        return f'define hidden void @{name}() "amdgpu-flat-work-group-size"="1,256" {{ {body}\n ret void }}\n'

    # The calls go round through both objects, and the larger need lies behind the smaller.
    first = CALLER.replace("SIZE", "256") + function("back", 120, "last") + "declare hidden void @last()"
    second = function("heavy", 50, "back") + function("last", 150, "heavy") + "declare hidden void @back()"
    linked = hsamd.link([through_assembly(text, "gfx1100") for text in (first, second)][::order])
    calls, alone = hsamd.load(linked).metadata.kernels
    assert calls.vgpr_count == 150
    assert alone.vgpr_count < 50


def test_unwind_tables_of_a_shared_template():
    source = "template <class T> __attribute__((noinline)) T f(T x) { return x * x; } int NAME(int x) { return f(x); }"
    options = [
        "-target",
        "amdgcn-amd-amdhsa",
        "-mcpu=gfx1100",
        "-nogpulib",
        "-O2",
        "-funwind-tables",
        "-c",
        "-x",
        "c++",
    ]
    objects = [judges.run("clang-22", *options, "-", "-o", "-", input=source.replace("NAME", name)) for name in "ab"]
    linked = hsamd.link(objects)
    frames = judges.run("llvm-dwarfdump-22", "--eh-frame", saved("k.co", linked)).decode()
    assert all(f"pc={start:08x}" in frames for start, _ in Loaded(linked).symbols.values())


def test_a_callee_that_cannot_fit_the_workgroup_is_refused():
    objects = [
        through_assembly(text.replace("SIZE", "1024").replace("CLOBBERS", "~{v199}"), "gfx906")
        for text in (CALLER, CALLEE)
    ]
    with pytest.raises(hsamd.LinkError, match=r"kernel 'calls', .* at most 256 work-items with 200 VGPRs"):
        hsamd.link(objects)


def data(source, gpu="gfx1100", *options):
    return judges.assemble(f".amdhsa_code_object_version 5\n.data\n{source}\n", gpu, *options)


def test_any_gives_way_to_a_stated_feature():
    objects = compiled(gpu="gfx90a", linked=False), data(".long 1", "gfx90a", "-mattr=+xnack")
    assert judges.note(assert_links_like_lld(*objects))["amdhsa.target"].endswith("gfx90a:xnack+")


def test_weak_undefined_common_absolute_and_made_up_symbols():
    source = ".weak maybe\n.globl t\nt: .quad maybe, __stop_s, __start_s, c, other\n.size t, 40\n.comm c, 8, 8\n"
    source += '.section s,"aw"\n.long 1'
    loaded = Loaded(hsamd.link([data(source), data(".comm c, 32, 16\n.globl other\n.set other, 7")]))
    maybe, stop, start, common, other = struct.unpack_from("<5Q", loaded.image, loaded.symbols["t"][0])
    assert (maybe, stop - start, common - loaded.base, other) == (0, 4, loaded.symbols["c"][0], 7)
    assert loaded.symbols["c"][1] == 32


def test_undefined_symbols_can_be_left_to_the_loader():
    cli("link", saved("a.o", data(".quad elsewhere + 8")), "--allow-undefined", "-o", "a.co", env={"PATH": ""})
    listing = judges.run("llvm-readelf-22", "--dyn-relocations", "--hash-symbols", "a.co").decode()
    assert re.search(r"R_AMDGPU_ABS64 +0+ elsewhere \+ 8", listing)
    assert re.search("NOTYPE +GLOBAL DEFAULT +UND elsewhere", listing)


def _with_relocation_type(number):
    built = bytearray(data("x: .quad x"))
    struct.pack_into("<I", built, ELFFile(BytesIO(built)).get_section_by_name(".rela.data")["sh_offset"] + 8, number)
    return built


PRINTF = 'kernel void NAME(int n) { printf("NAME %d", n); }'


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: [data(".quad countr"), data(".globl counter\ncounter:")],
            "a.o: undefined symbol 'countr' .did you mean 'counter'",
        ),
        (lambda: [judges.assemble(assembly(), "gfx1100")] * 2, "b.o: 'clear' is defined here and in a.o"),
        (lambda: [data(""), data("", "gfx1030")], "b.o: is for gfx1030, but a.o is for gfx1100"),
        (
            lambda: [data("", "gfx90a", f"-mattr={sign}xnack") for sign in "+-"],
            r"b.o: is for gfx90a:xnack-, but a.o .*xnack\+",
        ),
        (lambda: [compiled(22, version, linked=False) for version in (5, 6)], "b.o: is code object V6, but a.o is V5"),
        (lambda: [compiled(14, 2, linked=False)], "a.o: is code object V2"),
        (lambda: [compiled()], "a.o: is linked already"),
        (lambda: [_with_relocation_type(99)], "a.o: unknown relocation type 99 against '.data'"),
        (lambda: [data(".globl x\nx: .long x")], "a.o: R_AMDGPU_ABS32 cannot refer to 'x'"),
        (
            lambda: [data(".long big"), data(".globl big\n.set big, 1 << 40")],
            "a.o: R_AMDGPU_ABS32 against 'big' is out of range",
        ),
        (
            lambda: [
                data(".text\n.reloc 0, R_AMDGPU_REL16, far\n.long 0"),
                data(".text\n.zero 200000\n.globl far\nfar:"),
            ],
            "REL16 against 'far' is out of range",
        ),
        (
            lambda: [compiled(source=PRINTF.replace("NAME", name), linked=False) for name in "ab"],
            "b.o: its printf format 1 differs",
        ),
    ],
)
def test_errors_name_the_symbol_and_the_object(make, message):
    names = [saved(f"{name}.o", built) for name, built in zip("ab", make(), strict=False)]
    with pytest.raises(hsamd.LinkError, match=message):
        hsamd.link(names, allow_undefined="printf" in message)
