"""Running SPIR-V on lavapipe, Mesa's Vulkan driver for the CPU.

    with Lavapipe() as gpu:
        x, y = gpu.buffer(array), gpu.buffer(bytes(64))
        gpu.dispatch(spirv, "first", (4, 1, 1), [x, y], push_constants)
        gpu.dispatch(spirv, "second", (1, 1, 1), [y])
        result = y.read(np.float32)

lavapipe ends a work-item's loops after 65,535 iterations in all, without a word.
"""

from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

import numpy as np

from hsamd.lowering import Buffer, backend_for, interface_of
from tests.support import judges, tiers

try:
    import vulkan as vk
except (ImportError, OSError):
    vk = None

UNIFORM_ROW = 16
"""HLSL's constant buffers are read in rows of this many bytes."""


def validate(spirv):
    judges.run("spirv-val", "--target-env", "vulkan1.2", "-", input=spirv)
    return spirv


def recompile(source, language):
    """GLSL or HLSL back to SPIR-V, whose entry point is `main`. It writes to the current directory."""
    # For HLSL, glslang writes a decoration that the SPIR-V of Vulkan 1.2 no longer has.
    flags = ["-D", "-e", "main", "--target-env", "vulkan1.1"] if language == "hlsl" else ["--target-env", "vulkan1.2"]
    with open(f"recompiled.{language}", "wb") as file:
        file.write(source)
    judges.run("glslangValidator", *flags, "-S", "comp", "-o", "recompiled.spv", file.name)
    with open("recompiled.spv", "rb") as file:
        return file.read()


def _bytes_of(data):
    return data.tobytes() if isinstance(data, np.ndarray | np.generic) else bytes(data)


@cache
def _device():
    """With every feature that it has. lavapipe has one queue and one kind of memory, which the host sees."""
    tiers.full_only()
    if vk is None:
        judges.missing("Vulkan's loader or its Python binding")
    application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 2, 0))
    try:
        instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
        found = vk.vkEnumeratePhysicalDevices(instance)
    except vk.VkError:
        found = []
    physical = next((one for one in found if "llvmpipe" in vk.vkGetPhysicalDeviceProperties(one).deviceName), None)
    if physical is None:
        judges.missing("lavapipe")
    of_1_2 = vk.VkPhysicalDeviceVulkan12Features()
    of_1_1 = vk.VkPhysicalDeviceVulkan11Features(pNext=of_1_2)
    features = vk.VkPhysicalDeviceFeatures2(pNext=of_1_1)
    vk.lib.vkGetPhysicalDeviceFeatures2(physical, vk.ffi.addressof(features))
    queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])
    return vk.vkCreateDevice(physical, vk.VkDeviceCreateInfo(pNext=features, pQueueCreateInfos=[queue]), None)


class DeviceBuffer(NamedTuple):
    handle: object
    memory: object
    size: int

    def read(self, dtype=np.uint8):
        return np.frombuffer(self.memory[: self.size], dtype).copy()


class Lavapipe(ExitStack):
    """Frees all that it made when its `with` ends."""

    def __init__(self):
        super().__init__()
        self.device = _device()
        self.modules = {}

    def _create(self, kind, **fields):
        handle = getattr(vk, f"vkCreate{kind}")(self.device, getattr(vk, f"Vk{kind}CreateInfo")(**fields), None)
        self.callback(getattr(vk, f"vkDestroy{kind}"), self.device, handle, None)
        return handle

    def buffer(self, contents):
        """A copy of an array or bytes."""
        data = _bytes_of(contents)
        padded = data + bytes(UNIFORM_ROW - len(data) % UNIFORM_ROW)
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
        handle = self._create("Buffer", size=len(padded), usage=usage)
        size = vk.vkGetBufferMemoryRequirements(self.device, handle).size
        memory = vk.vkAllocateMemory(self.device, vk.VkMemoryAllocateInfo(allocationSize=size, memoryTypeIndex=0), None)
        self.callback(vk.vkFreeMemory, self.device, memory, None)
        vk.vkBindBufferMemory(self.device, handle, memory, 0)
        mapped = vk.vkMapMemory(self.device, memory, 0, len(padded), 0)
        mapped[:] = padded
        return DeviceBuffer(handle, mapped, len(data))

    def dispatch(self, spirv, entry_point, workgroups, buffers, push_constants=b"", *, is_hlsl=False):
        """Run to the end. Buffer n is binding n; for HLSL, the constants and the workgroup count follow."""
        bound = [(buffer, vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER) for buffer in buffers]
        for constants in (push_constants, np.uint32(workgroups)) if is_hlsl else ():
            bound.append((self.buffer(constants), vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER))
        pushed = b"" if is_hlsl else push_constants
        compute, point = vk.VK_SHADER_STAGE_COMPUTE_BIT, vk.VK_PIPELINE_BIND_POINT_COMPUTE
        set_layout, descriptors = self._descriptors(bound)
        ranges = [vk.VkPushConstantRange(compute, 0, len(pushed))] if pushed else None
        layout = self._create("PipelineLayout", pSetLayouts=[set_layout], pPushConstantRanges=ranges)
        pipeline = self._pipeline(spirv, entry_point, layout)

        pool = self._create("CommandPool", queueFamilyIndex=0)
        allocation = vk.VkCommandBufferAllocateInfo(commandPool=pool, commandBufferCount=1)
        commands = vk.vkAllocateCommandBuffers(self.device, allocation)[0]
        vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
        vk.vkCmdBindPipeline(commands, point, pipeline)
        vk.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, [descriptors], 0, None)
        if pushed:
            vk.vkCmdPushConstants(commands, layout, compute, 0, len(pushed), vk.ffi.from_buffer(pushed))
        vk.vkCmdDispatch(commands, *workgroups)
        vk.vkEndCommandBuffer(commands)
        queue = vk.vkGetDeviceQueue(self.device, 0, 0)
        vk.vkQueueSubmit(queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], None)
        vk.vkQueueWaitIdle(queue)

    def _pipeline(self, spirv, entry_point, layout):
        if spirv not in self.modules:  # Validated first, because a driver may crash on anything else.
            self.modules[spirv] = self._create("ShaderModule", codeSize=len(spirv), pCode=validate(spirv))
        stage = vk.VkPipelineShaderStageCreateInfo(
            stage=vk.VK_SHADER_STAGE_COMPUTE_BIT, module=self.modules[spirv], pName=entry_point
        )
        request = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        pipeline = vk.vkCreateComputePipelines(self.device, None, 1, [request], None)[0]
        self.callback(vk.vkDestroyPipeline, self.device, pipeline, None)
        return pipeline

    def _descriptors(self, bound):
        compute = vk.VK_SHADER_STAGE_COMPUTE_BIT
        bindings = [vk.VkDescriptorSetLayoutBinding(index, kind, 1, compute) for index, (_, kind) in enumerate(bound)]
        layout = self._create("DescriptorSetLayout", pBindings=bindings or None)
        sizes = [vk.VkDescriptorPoolSize(kind, 1) for _, kind in bound]
        pool = self._create("DescriptorPool", maxSets=1, pPoolSizes=sizes or None)
        allocation = vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[layout])
        descriptors = vk.vkAllocateDescriptorSets(self.device, allocation)[0]
        for index, (buffer, kind) in enumerate(bound):
            whole = vk.VkDescriptorBufferInfo(buffer.handle, 0, len(buffer.memory))
            write = vk.VkWriteDescriptorSet(
                dstSet=descriptors, dstBinding=index, descriptorCount=1, descriptorType=kind, pBufferInfo=[whole]
            )
            vk.vkUpdateDescriptorSets(self.device, 1, [write], 0, None)
        return layout, descriptors


def pack_push_constants(shader, data_arguments):
    """From a NumPy scalar or bytes for each parameter that is no buffer."""
    interface = interface_of(shader)
    packed = bytearray(interface.push_constant_size)
    for constant, argument in zip(interface.push_constants, data_arguments, strict=True):
        memoryview(packed)[constant.offset : constant.offset + constant.type.size] = _bytes_of(argument)
    return bytes(packed)


def run(target, module, workgroups, arguments, options=None):
    """The arguments after a module's one shader has run as `spirv`, `glsl` or `hlsl`."""
    (shader,) = module.shaders
    if target != "spirv":
        judges.program("spirv-cross")
    (output,) = backend_for(target, options).translate(module).values()
    spirv, entry_point = (output, shader.name) if target == "spirv" else (recompile(output, target), "main")
    with Lavapipe() as gpu:
        buffers = {
            index: gpu.buffer(argument)
            for index, (argument, parameter) in enumerate(zip(arguments, shader.parameters, strict=True))
            if isinstance(parameter.type, Buffer)
        }
        data = pack_push_constants(shader, [one for index, one in enumerate(arguments) if index not in buffers])
        gpu.dispatch(spirv, entry_point, workgroups, buffers.values(), data, is_hlsl=target == "hlsl")
        return [
            buffers[index].read(one.dtype).reshape(one.shape) if index in buffers else one
            for index, one in enumerate(arguments)
        ]
