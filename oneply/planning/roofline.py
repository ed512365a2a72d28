"""A roofline model of a program that XLA compiled for a GPU, read from its optimised HLO text. Nothing is run.

A kernel takes as long as the slowest of three things: its memory traffic, its matrix products and its launch.
"""

import dataclasses
import json
import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from oneply.planning.accelerators import LAUNCH_SECONDS, Accelerator

_ARRAY = re.compile(r"\b(pred|(?:bf|[fsu])(\d+))\[([\d,]*)\]")
_INSTRUCTION = re.compile(r" +(?:ROOT )?%(?P<name>\S+) = (?P<result>.+?) (?P<opcode>[a-z][a-z-]*)\((?P<rest>.*)")
_KERNELS = ("fusion", "custom-call", "copy", "sort")
_COLLECTIVE = re.compile(r"(all-reduce|all-gather|reduce-scatter|all-to-all|collective-permute)(-start)?")


class Buffer(NamedTuple):
    dtype: str
    shape: tuple[int, ...]
    bytes: int


class Instruction(NamedTuple):
    name: str
    opcode: str
    outputs: list[Buffer]
    inputs: list[list[Buffer]]  # For each operand.
    attributes: str

    def called(self, attribute: str) -> list[str]:
        """The computations that an attribute such as `body=%region_1` names."""
        found = re.search(rf"\b{attribute}=(\{{.*?\}}|%[^\s,]+)", self.attributes)
        return _names(found[1]) if found else []

    @property
    def backend_config(self) -> dict:
        return json.JSONDecoder().raw_decode(self.attributes.partition("backend_config=")[2])[0]


@dataclasses.dataclass
class Cost:
    """Of one run of the program, on one device."""

    kernels: float = 0
    kernel_seconds: float = 0
    exchange_seconds: float = 0  # Between devices. None of it is taken to overlap with the kernels.

    @property
    def seconds(self) -> float:
        return self.kernel_seconds + self.exchange_seconds


class Program:
    def __init__(self, text: str) -> None:
        self._computations: dict[str, list[Instruction]] = {}
        results: dict[str, list[Buffer]] = {}
        for line in text.splitlines():
            if header := re.match(r"(ENTRY )?%(\S+) \(", line):
                instructions = self._computations[header[2]] = []
                if header[1]:
                    self._entry = header[2]
            elif found := _INSTRUCTION.match(line):
                operands, _, attributes = found["rest"].partition(")")
                outputs = results[found["name"]] = _buffers(found["result"])
                inputs = [results.get(name, []) for name in _names(operands)]
                instructions.append(Instruction(found["name"], found["opcode"], outputs, inputs, attributes))

    def collectives(self) -> list[tuple[float, Instruction]]:
        """Every exchange between devices, in whichever branch, and how often it would run."""
        return [each for each in self._walk(self._entry, 1, None) if _COLLECTIVE.fullmatch(each[1].opcode)]

    def cost(self, kind: Accelerator, devices: int, branch_shares: Sequence[float]) -> Cost:
        """`branch_shares` says how often each branch of the program's conditional is taken."""
        cost = Cost()
        for times, instruction in self._walk(self._entry, 1, branch_shares):
            if instruction.opcode in _KERNELS:
                cost.kernels += times
                cost.kernel_seconds += times * _kernel_seconds(instruction, kind)
            elif _COLLECTIVE.fullmatch(instruction.opcode):
                cost.exchange_seconds += times * kind.exchange_seconds(_exchanged_bytes(instruction, devices), devices)
        return cost

    def _walk(self, name: str, times: float, shares: Sequence[float] | None) -> Iterator[tuple[float, Instruction]]:
        for instruction in self._computations[name]:
            if instruction.opcode == "while":
                trips = int(instruction.backend_config["known_trip_count"]["n"])
                yield from self._walk(instruction.called("body")[0], times * trips, shares)
            elif instruction.opcode == "conditional":
                branches = instruction.called("branch_computations")
                for branch, share in zip(branches, shares or [1] * len(branches), strict=True):
                    yield from self._walk(branch, times * share, shares)
            elif instruction.opcode in ("call", "async-start"):
                (callee,) = instruction.called("to_apply") or instruction.called("calls")
                yield from self._walk(callee, times, shares)
            else:
                yield times, instruction


def _names(text: str) -> list[str]:
    return re.findall(r"%([\w.-]+)", text)


def _buffers(text: str) -> list[Buffer]:
    shapes = [(dtype, int(bits or 8), tuple(json.loads(f"[{sizes}]"))) for dtype, bits, sizes in _ARRAY.findall(text)]
    return [Buffer(dtype, shape, math.prod(shape) * bits // 8) for dtype, bits, shape in shapes]


def _input_bytes(instruction: Instruction) -> int:
    return sum(buffer.bytes for operand in instruction.inputs for buffer in operand)


def _kernel_seconds(kernel: Instruction, kind: Accelerator) -> float:
    is_product = 'custom_call_target="__cublas' in kernel.attributes
    outputs = kernel.outputs[:1] if is_product else kernel.outputs  # cuBLAS also returns its workspace.
    read, written = _input_bytes(kernel), sum(buffer.bytes for buffer in outputs)
    touches_a_slice = re.match(r"wrapped_slice|.*dynamic_(slice|update)", kernel.name)
    traffic = 2 * min(read, written) if touches_a_slice else read + written
    seconds = max(traffic / kind.bandwidth, _product_seconds(kernel, kind) if is_product else 0, LAUNCH_SECONDS)
    if 'custom_call_target="__cudnn$fmha' in kernel.attributes:  # One call is the forward pass, and one the backward.
        examples, heads, *_ = outputs[0].shape
        seconds += kind.attention_seconds(examples * heads) / 2
    return seconds


def _product_seconds(product: Instruction, kind: Accelerator) -> float:
    left = product.inputs[0][0]
    axes = product.backend_config["gemm_backend_config"]["dot_dimension_numbers"]["lhs_contracting_dimensions"]
    flops = 2 * math.prod(product.outputs[0].shape) * math.prod(left.shape[int(axis)] for axis in axes)
    return flops / kind.flops(left.bytes // math.prod(left.shape))


def _exchanged_bytes(collective: Instruction, devices: int) -> int:
    """As `Accelerator.exchange_seconds` counts them."""
    passes = {"all-reduce": 2, "all-gather": devices}.get(collective.opcode.removesuffix("-start"), 1)
    return passes * _input_bytes(collective)
