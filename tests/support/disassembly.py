"""Holds the decoder's text and sizes to llvm-objdump's."""

import os
import re
import subprocess
from bisect import bisect_left
from collections import defaultdict
from functools import cache
from itertools import accumulate
from operator import attrgetter
from pathlib import Path

from hsamd.codeobj.elf.amdgpu import AmdgpuElf
from hsamd.codeobj.isa.code import Reader, Role, reader_for
from hsamd.codeobj.isa.decoder import decoder_for
from hsamd.codeobj.isa.table import decodable_gpus
from hsamd.codeobj.kernel import Program
from tests.support import judges

_BATCH = 4000
_LINE = re.compile(r"\n\t(.*)// ([0-9A-F]+):")
_FIRST_LINE = re.compile(r"<x\d+>:\n\t(.*)// [0-9A-F]+: ((?:[0-9A-F]{8} ?)*)")


def instruction_sets():
    """A GPU and a wave size for each distinct one."""
    decoders = dict.fromkeys(decoder_for(gpu, wave) for gpu in decodable_gpus() for wave in (32, 64))
    return [(decoder.isa.gpu, decoder.isa.wave) for decoder in decoders]


def features(gpu, wave):
    """The options with which LLVM's programs take a GPU as the tables do."""
    wanted = ["+real-true16"] * gpu.startswith("gfx12") + ["+wavefrontsize64"] * (gpu.startswith("gfx1") and wave == 64)
    return [f"--mattr={','.join(wanted)}"] if wanted else []


def program_of(code_object):
    return Program(AmdgpuElf(memoryview(code_object)))


def functions_of(program):
    return {function.name: function for sharing in program.functions.values() for function in sharing}


def _objdump(code_object, gpu, wave):
    Path("judged.o").write_bytes(code_object)
    words = [judges.program("llvm-objdump-22"), "--disassemble", "--disassemble-zeroes", f"--mcpu={gpu}", "judged.o"]
    env = os.environ | {"LLVM_DISABLE_SYMBOLIZATION": "1"}  # a backtrace with names makes each crash slow
    return subprocess.run([*words, *features(gpu, wave)], capture_output=True, encoding="latin-1", env=env)


def _same_but_for_a_label(operation, text):
    start, _, label = text.rpartition(" ")
    return operation.jump is not None and not label[:1].isdigit() and operation.text.rpartition(" ")[0] == start


@cache
def _reader(decoder):
    return Reader(decoder, attrgetter("text"))


def compare_object(code_object, wave=None):
    """How many instructions the functions have, and those that differ. `wave` is for an object without kernels."""
    program, by_decoder = program_of(code_object), defaultdict(list)
    for sharing in program.functions.values():
        function = max(sharing, key=attrgetter("size"))
        by_decoder[decoder_for(program.elf.target.processor, wave) if wave else program.decoder(function)].append(
            function
        )
    by_decoder.pop(None, None)
    gpu, count, differences = program.elf.target.processor, 0, []
    for decoder, functions in by_decoder.items():
        result = _objdump(code_object, gpu, decoder.isa.wave)
        assert result.returncode == 0, result.stderr
        lines = _LINE.findall(result.stdout)
        texts, addresses = [text.strip() for text, _ in lines], [int(address, 16) for _, address in lines]
        for function in functions:
            code, ours = _reader(decoder).described(bytes(program.code_of(function)))
            starts = list(accumulate(map(len, code.encodings), initial=function.address))[:-1]
            part = slice(
                bisect_left(addresses, function.address), bisect_left(addresses, function.address + function.size)
            )
            count += len(ours)
            if starts != addresses[part]:
                differences.append((gpu, function.name, "sizes differ at", min(set(starts) ^ set(addresses[part]))))
            elif ours != texts[part]:
                for start, own, text in zip(starts, ours, texts[part], strict=True):
                    if own != text and not _same_but_for_a_label(operation := code.at(start - function.address), text):
                        differences.append((gpu, operation.encoding.hex(), text, own))
    return count, differences


def compare_distinct(code_objects):
    """As `compare_object`, but llvm-objdump gets each distinct instruction of a GPU once, which is a twentieth."""
    total, differences, distinct = 0, [], defaultdict(set)
    for code_object in code_objects:
        program = program_of(code_object)
        functions = [max(sharing, key=attrgetter("size")) for sharing in program.functions.values()]
        gpu = program.elf.target.processor
        if not decoder_for(gpu):
            continue
        codes = [reader_for(program.decoder(f)).read(bytes(program.code_of(f))) for f in functions]
        # What a bank setting or an invalid word means depends on its neighbours.
        if "vgpr-banks" in decoder_for(gpu).isa.features or any(Role.FAULT in code.roles for code in codes):
            count, found = compare_object(code_object)
            total, differences = total + count, differences + found
            continue
        for code in codes:
            total += len(code.encodings)
            distinct[gpu, code.decoder.isa.wave].update(code.encodings)
    for (gpu, wave), encodings in distinct.items():
        Path("distinct.bin").write_bytes(b"".join(sorted(encodings)))
        source = '.type all,@function\nall: .incbin "distinct.bin"'
        count, found = compare_object(judges.assemble(source, gpu), wave)
        assert count == len(encodings)
        differences += found
    return total, differences


def _verdicts(gpu, wave, samples):
    """The text and size of the first instruction of each sample, or None where llvm-objdump crashes."""
    verdicts = []
    while batch := samples[len(verdicts) : len(verdicts) + _BATCH]:
        source = "".join(f"x{index}: .byte {','.join(map(str, sample))}\n" for index, sample in enumerate(batch))
        result = _objdump(judges.assemble(source, gpu), gpu, wave)
        found = _FIRST_LINE.findall(result.stdout)
        verdicts += [(text.strip(), 4 * len(words.split())) for text, words in found]
        assert result.returncode < 0 or len(found) == len(batch), result.stderr
        # It prints each line at once, so it crashed in the sample whose label came last.
        if len(found) < len(batch) and (not found or f"<x{len(found)}>:" in result.stdout):
            verdicts.append(None)
    return verdicts


def compare_samples(gpu, wave, samples):
    """How many of the samples llvm-objdump gave a verdict on, and those whose first instruction differs."""
    decoder, count, differences = decoder_for(gpu, wave), 0, []
    for sample, verdict in zip(samples, _verdicts(gpu, wave, samples), strict=True):
        if verdict is None or verdict[1] > len(sample):  # llvm-objdump read on into the next sample
            continue
        (text, size), operation = verdict, decoder.decode(sample)
        count += 1
        if size != len(operation.encoding) or (text != operation.text and not _same_but_for_a_label(operation, text)):
            differences.append((sample.hex(), text, operation.text))
    return count, differences
