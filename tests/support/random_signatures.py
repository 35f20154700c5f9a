"""Seeded random IR modules, which use everything that llc takes into a kernel's metadata."""

import random

from hsamd.schemas.gpu.table import GPUS

NUMBERS = ["i1", "i8", "i16", "i24", "i32", "i48", "i64", "i65", "i128", "i200", "half", "bfloat", "float", "double"]
ELEMENTS = ["i1", "i8", "i16", "i32", "i64", "half", "float", "double", "ptr addrspace(1)", "ptr addrspace(3)"]
SPACES = [0, 1, 1, 1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 999]
OPENCL_TYPES = ["int", "float4*", "struct S", "image2d_t", "image3d_t", "image1d_buffer_t", "sampler_t", "queue_t", ""]
QUALIFIERS = ["", "", "const", "restrict const", "volatile", "restrict const volatile", "pipe"]
SWITCHES = ["hostcall-ptr", "multigrid-sync-arg", "heap-ptr", "default-queue", "completion-action", "queue-ptr"]
LINKAGES = [*[""] * 8, "protected", "weak_odr", "linkonce_odr", "internal", "private", "available_externally"]
HELPERS = 6


def random_module(seed, gpu, version, kernels):
    return _Module(seed, GPUS[gpu]).text(version, kernels)


class _Module:
    def __init__(self, seed, gpu):
        self.random = random.Random(seed)
        self.pick = self.random.choice
        self.gpu = gpu
        self.structs = []
        self.lines = []
        self.nodes = []
        self.kept = []
        settings = [name for name, has in (("xnack", gpu.has_xnack), ("sramecc", gpu.has_sramecc)) if has]
        self.settings = [self.pick("+-") + name for name in settings if self.chance(0.3)]

    def chance(self, probability):
        return self.random.random() < probability

    def node(self, *operands):
        self.nodes.append(f"!{len(self.nodes)} = !{{{', '.join(operands)}}}")
        return f"!{len(self.nodes) - 1}"

    def text(self, version, kernels):
        for index in range(5):
            self.lines.append(f'%"struct.S<{index}>" = type {self.struct(1)}')
            self.structs.append(f'%"struct.S<{index}>"')
        self.lines += [
            "@dynamic = external addrspace(3) global [0 x i32]",
            "@empty = internal addrspace(3) global [0 x i32] poison",
            "@fixed = internal addrspace(3) global [4 x i32] poison",
            "declare void @elsewhere()",
            "declare void @leaf() nocallback",
        ]
        for index in range(HELPERS):
            self.lines.append(f"define void @helper{index}(ptr %callee) noinline {{\n{self.body(index)}\n}}")
        if self.chance(0.6):
            self.lines.append(f"@table = addrspace(1) global ptr @helper{self.random.randrange(HELPERS)}")
        for index in range(kernels):
            self.kernel(index)
        kept = ", ".join(f"ptr {name}" for name in self.kept)
        self.lines.append(f"@kept = addrspace(1) global [{len(self.kept)} x ptr] [{kept}]")
        flag = self.node("i32 1", '!"amdhsa_code_object_version"', f"i32 {version}00")
        self.lines.append(f"!llvm.module.flags = !{{{flag}}}")
        if self.chance(0.5):
            self.lines.append(f"!opencl.ocl.version = !{{{self.node('i32 2', 'i32 0')}}}")
        if self.chance(0.4):
            formats = [self.node(f'!"{index}:1:4:%d; \\22\\C3\\A9\\5Cn"') for index in range(self.random.randrange(3))]
            self.lines.append(f"!llvm.printf.fmts = !{{{', '.join(formats)}}}")
        return "\n".join(self.lines + self.nodes) + "\n"

    def body(self, helpers):
        choices = [
            *(f"store volatile i32 1, ptr addrspace(3) @{name}" for name in ("dynamic", "dynamic", "empty", "fixed")),
            *(f"call void @helper{index}(ptr null)" for index in range(helpers)),
            "%target = load volatile ptr, ptr addrspace(1) null\n  call void %target()",
            "call void @elsewhere()",
            "call void @leaf()",
            'call void asm sideeffect "; @dynamic }", ""()',
            "call void @llvm.amdgcn.s.sleep(i32 1) ; @dynamic",
        ]
        return "".join(f"  {line}\n" for line in self.random.sample(choices, self.pick([0, 1, 1, 2]))) + "  ret void"

    def pointer(self):
        return f"ptr addrspace({self.pick(SPACES)})"

    def struct(self, depth):
        members = ", ".join(self.type(depth + 1) for _ in range(self.random.randrange(5)))
        return f"<{{ {members} }}>" if self.chance(0.2) else f"{{ {members} }}"

    def type(self, depth=0):
        match self.random.randrange(9 if depth < 3 else 5):
            case 0 | 1 | 2:
                return self.pick(NUMBERS)
            case 3:
                return self.pointer()
            case 4:
                return f"<{self.pick([1, 2, 3, 4, 5, 8, 16])} x {self.pick(ELEMENTS)}>"
            case 5:
                return f"[{self.random.randrange(4)} x {self.type(depth + 1)}]"
            case 6 if self.structs:
                return self.pick(self.structs)
        return self.struct(depth)

    def parameter(self, index):
        align = f"align {1 << self.random.randrange(7)}" if self.chance(0.5) else ""
        access = f"{self.pick(['', 'noalias'])} {self.pick(['', 'readonly', 'writeonly', 'readnone'])}"
        name = self.pick([f"%p{index}", f'%"p {index};\\22"', ""])
        if self.chance(0.4):
            return f"{self.pointer()} {access} {align} {self.pick(['', 'captures(address, read_provenance)'])} {name}"
        if self.chance(0.25):
            return f"ptr addrspace(4) {access} byref({self.type()}) {align} {name}"
        return f"{self.type()} {name}"

    def attributes(self):
        def triple(*values):
            return ",".join(str(self.pick(values)) for _ in range(3))

        features = [*self.settings, f"+wavefrontsize{self.pick(self.gpu.wave_sizes)}", self.pick("+-") + "cumode"]
        likelihoods = {
            **{f'"amdgpu-no-{switch}"': 0.4 for switch in SWITCHES},
            '"amdgpu-no-implicitarg-ptr"': 0.25,
            f'"amdgpu-implicitarg-num-bytes"="{self.pick([0, 4, 8, 13, 24, 32, 48, 56, 64, 256])}"': 0.2,
            f'"amdgpu-flat-work-group-size"="{self.pick([0, 1, 1, 64])},{self.pick([32, 64, 256, 1024, 2048])}"': 0.5,
            f'"amdgpu-max-num-workgroups"="{triple(0, 1, 42, 4294967295)}"': 0.2,
            f'"amdgpu-cluster-dims"="{self.pick([triple(1, 2), "0,0,0", "1024,1024,1024"])}"': 0.2,
            f'"uniform-work-group-size"="{self.pick(["true", "false"])}"': 0.5,
            f'"target-features"="{",".join(features)}"': 0.5,
            f'"device-{self.pick(["init", "fini"])}"': 0.05,
        }
        return " ".join(attribute for attribute, likelihood in likelihoods.items() if self.chance(likelihood))

    def attachments(self, index, count):
        def strings(values):
            return self.node(*(f'!"{self.pick(values)}"' for _ in range(count)))

        def dimensions():
            return self.node(*(f"i32 {self.pick([1, 2, 8])}" for _ in range(3)))

        attached = {}
        if self.chance(0.4):
            attached["kernel_arg_type"] = strings(OPENCL_TYPES)
            attached["kernel_arg_base_type"] = strings(OPENCL_TYPES)
            attached["kernel_arg_type_qual"] = strings(QUALIFIERS)
            attached["kernel_arg_access_qual"] = strings(["none", "read_only", "write_only", "read_write"])
        if self.chance(0.2):
            attached["kernel_arg_name"] = strings(["n", "", "x", "null"])
        for kind in ("reqd_work_group_size", "work_group_size_hint"):
            if self.chance(0.2):
                attached[kind] = dimensions()
        if self.chance(0.2):
            hinted = self.pick([*NUMBERS, f"<4 x {self.pick(ELEMENTS)}>"])
            attached["vec_type_hint"] = self.node(f"{hinted} poison", f"i32 {self.pick([0, 1])}")
        if self.chance(0.05):
            section = 'section ".amdgpu.kernel.runtime.handle"'
            self.lines.append(f"@handle{index} = internal addrspace(1) constant i64 0, {section}")
            attached["associated"] = self.node(f"ptr addrspace(1) @handle{index}")
        return " ".join(f"!{kind} {node}" for kind, node in attached.items())

    def kernel(self, index):
        name = self.pick([f"@k{index}", f"@_Z1k.{index}$", f'@"k<{index}>"'])
        parameters = [self.parameter(position) for position in range(self.random.randrange(9))]
        if self.chance(0.2):
            parameters.insert(0, "i32 inreg %preloaded")
        attributes = self.attributes()
        if attributes and self.chance(0.7):
            self.lines.append(f"attributes #{index} = {{ nounwind {attributes} }}")
            attributes = f"#{index}"
        if self.chance(0.1):
            self.kept.append(name)
        attachments = self.attachments(index, len(parameters))
        listed = self.pick([", ", ", ; a comment, with a ) in it\n    "]).join(parameters)
        body = self.body(HELPERS) if self.chance(0.4) else "ret void"
        header = f"define {self.pick(LINKAGES)} amdgpu_kernel void {name}({listed}) {attributes} {attachments}"
        self.lines.append(f"{header} {{ {body} }}")
