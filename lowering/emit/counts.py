"""The registers that a kernel gets: those that its spec states, or else those that its code names."""

from operator import le

from hsamd.codeobj.bodies import Body
from hsamd.codeobj.calls import Calls
from hsamd.codeobj.descriptor.settings import PRELOAD_LENGTH
from hsamd.codeobj.isa.code import reader_for
from hsamd.codeobj.isa.decoder import decoder_for
from hsamd.codeobj.isa.registers import RegisterCounts
from hsamd.codeobj.kernel import Function
from hsamd.lowering.emit.settings import refuse, workitem_vgprs
from hsamd.lowering.emit.spec import KernelSpec
from hsamd.schemas.gpu.table import Gpu


def counts_for(spec: KernelSpec, gpu: Gpu, check: bool) -> RegisterCounts:
    """Without `check`, a stated count may be below the code's. The SGPRs that the inputs fill are not included."""
    resources = spec.resources
    stated = resources.sgprs, resources.agprs, resources.vgprs
    as_stated = RegisterCounts(*[count or 0 for count in stated])
    decoder = decoder_for(gpu.name, resources.wavefront_size or spec.signature.wavefront_size)
    if decoder is None:
        for file in ("vgprs", "sgprs"):
            if getattr(resources, file) is None:
                refuse(
                    f"hsamd cannot count them, as it does not know {gpu.name}'s instructions; state them",
                    "resources",
                    file,
                )
        return as_stated
    code = reader_for(decoder).read(spec.code)
    if None not in (resources.sgprs, resources.vgprs) and all(map(le, code.counts, as_stated)):
        return as_stated
    function = Function(spec.signature.name, 0, 0, len(spec.code))
    code = Body(function, code, Calls({}, {}, []), bool(resources.settings.get(PRELOAD_LENGTH))).without_data().code
    for file, count, named in zip(RegisterCounts._fields, stated, code.counts, strict=True):
        if check and count is not None and count < named:
            offset = code.beyond(file, named - 1)[0]
            problem = (
                f"{count}, but '{code.at(offset).text}' at byte {offset} needs {named}; state that, or leave it out"
            )
            refuse(problem, "resources", file)
    least = code.counts._replace(vgprs=max(code.counts.vgprs, workitem_vgprs(resources, gpu)))
    return RegisterCounts(*(named if count is None else count for named, count in zip(least, stated, strict=True)))
