"""The GPUs that hsamd knows, and what each can do (AMDGPUUsage, ELF.h)."""

KIB = 1024


class Processor:
    """A GPU or a generic family, as far as headers and target IDs name it. That is enough to open and match code."""

    def __init__(self, name: str, machine: int, traits: str = "", family: str | None = None) -> None:
        self.name = name
        self.machine = machine
        """The low byte of `e_flags`."""
        self.family = family
        """The generic target whose code also runs here."""
        self.is_generic = name.endswith("-generic")
        if self.is_generic:
            major, minor = [*name[3:].split("-")[:-1], "0"][:2]
            self.isa = (int(major), int(minor), 0)
        else:
            digits = name[3:].removesuffix("-strict")
            self.isa = (int(digits[:-2]), int(digits[-2], 16), int(digits[-1], 16))
        self.major = self.isa[0]
        self.has_xnack = "xnack" in traits
        self.has_sramecc = "sramecc" in traits
        self.has_fixed_modes = "fixed-modes" in traits
        """Neither xnack nor sramecc can be selected, though compilers state them in headers and IDs."""
        self.is_newer_than_llvm = "after-llvm-22" in traits

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"


class Gpu(Processor):
    """A processor whose registers, memory and descriptor are known too. Most traits follow from its ISA version."""

    def __init__(self, name: str, machine: int, traits: str = "", family: str | None = None) -> None:
        super().__init__(name, machine, traits, family)
        self.has_large_vgpr_file = "large-vgpr-file" in traits
        self.has_sgpr_init_bug = "sgpr-init-bug" in traits

        self.is_gfx125 = self.isa[:2] == (12, 5)
        self.has_unified_agprs = self.major == 9 and self.isa >= (9, 0, 10) and name != "gfx90c"
        """AGPRs follow the VGPRs in one register file."""
        self.has_agprs = self.has_unified_agprs or name == "gfx908"
        self.has_aperture_registers = self.major >= 9
        self.has_architected_scratch = self.major >= 11 or (self.major == 9 and self.isa >= (9, 4, 0))
        self.has_kernarg_preload = self.has_unified_agprs or self.is_gfx125
        self.has_wgp_mode = self.major >= 10 and not self.is_gfx125
        self.has_packed_workitem_ids = self.has_unified_agprs or self.major >= 11
        """All three come in v0."""
        self.wave_sizes = (64,) if self.major < 10 else (32,) if self.is_gfx125 else (32, 64)
        """The default comes first."""
        self.max_waves = (
            8 if self.has_unified_agprs else 10 if self.major < 10 else 16 if self.isa >= (10, 3, 0) else 20
        )
        """On one SIMD."""
        self.max_vgprs = 1024 if self.is_gfx125 else 512 if self.has_unified_agprs else 256
        self.addressable_sgprs = (
            96 if self.has_sgpr_init_bug else 106 if self.major >= 10 else 102 if self.major >= 8 else 104
        )
        self.addresses_reserved_sgprs = self.major < 8 or self.has_sgpr_init_bug
        """VCC and the other reserved registers come out of `addressable_sgprs`."""
        self.max_user_sgprs = 32 if self.is_gfx125 else 16
        self.max_lds, self.lds_granule = (
            (320 * KIB, 2048)
            if self.is_gfx125
            else (160 * KIB, 1280)
            if name == "gfx950"
            else (32 * KIB, 256)
            if self.major == 6
            else (64 * KIB, 1024 if self.isa >= (10, 3, 0) else 512)
        )
        """The granule is the unit of allocation (Mesa's ac_gpu_info.c), which can exceed that of the encoding."""
        self.sgpr_granule = 16 if self.major >= 8 else 8
        """The unit in which a wave is given SGPRs, before gfx10."""

    def vgpr_file(self, wavefront_size: int) -> tuple[int, int]:
        """The VGPRs that the waves on one SIMD share, and the unit in which a wave is given them."""
        if self.major < 10:
            return (512, 8) if self.has_unified_agprs else (256, 4)
        size, granule = (1536, 24) if self.has_large_vgpr_file else (1024, 16 if self.isa >= (10, 3, 0) else 8)
        return (size, granule) if wavefront_size == 32 else (size // 2, granule // 2)

    def total_vgprs(self, vgprs: int, agprs: int) -> int:
        """`.vgpr_count`, which includes the AGPRs."""
        return -(-vgprs // 4) * 4 + agprs if self.has_unified_agprs and agprs else max(vgprs, agprs)


_TABLE = [
    Gpu("gfx600", 0x20),
    Gpu("gfx601", 0x21),
    Gpu("gfx602", 0x3A),
    Gpu("gfx700", 0x22),
    Gpu("gfx701", 0x23),
    Gpu("gfx702", 0x24),
    Gpu("gfx703", 0x25),
    Gpu("gfx704", 0x26),
    Gpu("gfx705", 0x3B),
    Gpu("gfx801", 0x28, "xnack"),
    Gpu("gfx802", 0x29, "sgpr-init-bug"),
    Gpu("gfx803", 0x2A),
    Gpu("gfx805", 0x3C, "sgpr-init-bug"),
    Gpu("gfx810", 0x2B, "xnack"),
    Gpu("gfx900", 0x2C, "xnack", "gfx9-generic"),
    Gpu("gfx902", 0x2D, "xnack", "gfx9-generic"),
    Gpu("gfx904", 0x2E, "xnack", "gfx9-generic"),
    Gpu("gfx906", 0x2F, "xnack sramecc", "gfx9-generic"),
    Gpu("gfx908", 0x30, "xnack sramecc"),
    Gpu("gfx909", 0x31, "xnack", "gfx9-generic"),
    Gpu("gfx90a", 0x3F, "xnack sramecc"),
    Gpu("gfx90c", 0x32, "xnack", "gfx9-generic"),
    Gpu("gfx940", 0x40, "xnack sramecc"),
    Gpu("gfx941", 0x4B, "xnack sramecc"),
    Gpu("gfx942", 0x4C, "xnack sramecc", "gfx9-4-generic"),
    Gpu("gfx950", 0x4F, "xnack sramecc", "gfx9-4-generic"),
    Gpu("gfx1010", 0x33, "xnack", "gfx10-1-generic"),
    Gpu("gfx1011", 0x34, "xnack", "gfx10-1-generic"),
    Gpu("gfx1012", 0x35, "xnack", "gfx10-1-generic"),
    Gpu("gfx1013", 0x42, "xnack", "gfx10-1-generic"),
    Gpu("gfx1030", 0x36, "", "gfx10-3-generic"),
    Gpu("gfx1031", 0x37, "", "gfx10-3-generic"),
    Gpu("gfx1032", 0x38, "", "gfx10-3-generic"),
    Gpu("gfx1033", 0x39, "", "gfx10-3-generic"),
    Gpu("gfx1034", 0x3E, "", "gfx10-3-generic"),
    Gpu("gfx1035", 0x3D, "", "gfx10-3-generic"),
    Gpu("gfx1036", 0x45, "", "gfx10-3-generic"),
    Gpu("gfx1100", 0x41, "large-vgpr-file", "gfx11-generic"),
    Gpu("gfx1101", 0x46, "large-vgpr-file", "gfx11-generic"),
    Gpu("gfx1102", 0x47, "", "gfx11-generic"),
    Gpu("gfx1103", 0x44, "", "gfx11-generic"),
    Gpu("gfx1150", 0x43, "", "gfx11-generic"),
    Gpu("gfx1151", 0x4A, "large-vgpr-file", "gfx11-generic"),
    Gpu("gfx1152", 0x55, "", "gfx11-generic"),
    Gpu("gfx1153", 0x58, "", "gfx11-generic"),
    Gpu("gfx1154", 0x57, "after-llvm-22", "gfx11-generic"),  # LLVM gives it the features of gfx1153.
    Processor("gfx1170", 0x5D, "after-llvm-22", "gfx11-7-generic"),
    Processor("gfx1171", 0x5E, "after-llvm-22", "gfx11-7-generic"),
    Processor("gfx1172", 0x5C, "after-llvm-22", "gfx11-7-generic"),
    Gpu("gfx1200", 0x48, "large-vgpr-file", "gfx12-generic"),
    Gpu("gfx1201", 0x4E, "large-vgpr-file", "gfx12-generic"),
    Gpu("gfx1250", 0x49, "fixed-modes", "gfx12-5-generic"),
    Gpu("gfx1250-strict", 0xEB, "fixed-modes after-llvm-22", "gfx12-5-generic"),  # Revision A0 of gfx1250.
    Gpu("gfx1251", 0x5A, "fixed-modes", "gfx12-5-generic"),
    Processor("gfx1310", 0x50, "after-llvm-22", "gfx13-generic"),
    Gpu("gfx9-generic", 0x51, "xnack"),
    Gpu("gfx9-4-generic", 0x5F, "xnack sramecc"),
    Gpu("gfx10-1-generic", 0x52, "xnack"),
    Gpu("gfx10-3-generic", 0x53),
    Gpu("gfx11-generic", 0x54),
    Processor("gfx11-7-generic", 0x62, "after-llvm-22"),
    Gpu("gfx12-generic", 0x59, "large-vgpr-file"),
    Gpu("gfx12-5-generic", 0x5B, "fixed-modes after-llvm-22"),
    Processor("gfx13-generic", 0x63, "after-llvm-22"),
]
PROCESSORS = {processor.name: processor for processor in _TABLE}
PROCESSORS_BY_MACHINE = {processor.machine: processor for processor in _TABLE}
GPUS = {gpu.name: gpu for gpu in _TABLE if isinstance(gpu, Gpu)}

_SIBLINGS = ("gfx900 gfx902 gfx909 gfx90c", "gfx1011 gfx1012")
_UNIFORM_GENERATIONS = ((10, 3), (11, 0), (11, 5), (12, 0))


def same_instruction_set(one: Gpu, other: Gpu) -> bool:
    if one.is_generic or other.is_generic:
        return False
    in_one_generation = one.isa[:2] == other.isa[:2] and one.isa[:2] in _UNIFORM_GENERATIONS
    return in_one_generation or any({one.name, other.name} <= set(group.split()) for group in _SIBLINGS)
