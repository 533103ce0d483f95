"""Read the text of a program that XLA has optimized for a GPU: its work, and what it writes."""

from __future__ import annotations

import math
import re
from typing import Iterator, NamedTuple

_COMPUTATION = re.compile(r"(ENTRY )?%(\S+) \(.*\{")
_INSTRUCTION = re.compile(r"\s+(?:ROOT )?%(\S+) = (.+?) ([a-z][\w-]*)\(([^)]*)\)?(.*)")
_ARRAY = re.compile(r"(\w+)\[([\d,]*)\]")
_CALLED = re.compile(r"(?:calls|body|to_apply|\w+_computations?)=\{?((?:%[\w.-]+(?:, )?)+)")
# An instruction lists them as {1,2}, and a call of cuBLAS as ["1","2"].
_CONTRACTED = re.compile(r'lhs_contracting_dim\w+(?:=\{|":\[)([^}\]]*)')
_DTYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "f64": "float64"}
_DTYPES.update(c64="complex64", c128="complex128")
_REAL_PRODUCTS = {"complex64": 4, "complex128": 4}  # in one multiplication
# These only name memory that another instruction has written.
_VIEWS = ("parameter", "constant", "bitcast", "tuple", "get-tuple-element", "conditional")


class Array(NamedTuple):
    dtype: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)


class Instruction(NamedTuple):
    opcode: str
    results: list[Array]
    operands: list[Array]
    attributes: str

    def find(self, pattern: str) -> str:
        match = re.search(pattern, self.attributes)
        return match[1] if match else ""

    @property
    def scope(self) -> str:
        """The names of the `jax.named_scope`s that it was traced in."""
        return self.find(r'op_name="([^"]*)"')


class Product(NamedTuple):
    scope: str
    dtype: str  # of its operands, since a 16-bit product may leave its sums in float32
    multiplications: float


class Program:
    def __init__(self, text: str) -> None:
        self._computations: dict[str, list[Instruction]] = {}
        results: dict[str, list[Array]] = {}
        for line in text.splitlines():
            if heading := _COMPUTATION.match(line):
                body = self._computations[heading[2]] = []
                self._entry = body  # it comes last
            elif parts := _INSTRUCTION.match(line):
                name, shapes, opcode, operands, attributes = parts.groups()
                results[name] = [_array(*found) for found in _ARRAY.findall(shapes)]
                names = re.findall(r"%([\w.-]+)", operands)
                arrays = [array for operand in names for array in results.get(operand, ())]
                body.append(Instruction(opcode, results[name], arrays, attributes))

    def products(self) -> Iterator[Product]:
        """Matrix products and convolutions, whether XLA's own, cuBLAS's or cuDNN's."""
        return self._products(self._entry, "", 1)

    def _products(self, body: list[Instruction], scope: str, times: int) -> Iterator[Product]:
        for instruction in body:
            inner = instruction.scope or scope
            work = _multiplications(instruction)
            if work and (dtype := instruction.operands[0].dtype) in _DTYPES.values():
                yield Product(inner, dtype, work * times * _REAL_PRODUCTS.get(dtype, 1))
            # A loop whose length depends on the data counts once.
            trips = int(instruction.find(r'"known_trip_count":\{"n":"(\d+)"') or 1)
            for names in _CALLED.findall(instruction.attributes):
                for name in re.findall(r"%([\w.-]+)", names):
                    yield from self._products(self._computations[name], inner, times * trips)

    def written(self) -> Iterator[tuple[str, Array]]:
        """The arrays that go to memory, each with its scope. Those within a kernel do not."""
        for instruction in self._entry:
            if instruction.opcode not in _VIEWS:
                yield from ((instruction.scope, array) for array in instruction.results)


def _array(dtype: str, sizes: str) -> Array:
    return Array(_DTYPES.get(dtype, dtype), tuple(map(int, re.findall(r"\d+", sizes))))


def _multiplications(instruction: Instruction) -> float:
    results, operands = instruction.results, instruction.operands
    if contracted := _CONTRACTED.search(instruction.attributes):
        axes = map(int, re.findall(r"\d+", contracted[1]))
        return float(results[0].size * math.prod(operands[0].shape[axis] for axis in axes))
    labels = instruction.find(r"dim_labels=\w+_(\w+)->")
    if not labels:
        return 0.0
    # cuDNN labels a gradient by the convolution that it belongs to.
    call = instruction.find(r'custom_call_target="([^"]*)"')
    output, kernel = results[0], operands[1]
    if call.endswith("BackwardInput"):
        output = operands[0]
    elif call.endswith("BackwardFilter"):
        output, kernel = operands[1], results[0]
    return output.size * kernel.size / max(kernel.shape[labels.index("o")], 1)
