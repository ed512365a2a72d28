"""An ONNX graph under construction. A value is known by its name, and equal values are made only once."""

import functools
import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

from oneply.core.errors import OneplyError

OPSET = 18  # The first with bitwise operators.
Size = Any  # An int, or one of JAX's symbolic sizes, such as 64*batch*moves.
Tensors = Mapping[str, tuple[DTypeLike, Sequence[Size]]]  # Each one's type and shape, by name.

_WORTH_NARROWING = 1024  # Elements.
_LARGEST_FILE = 2**31 - 2**24  # Protobuf's limit, less room for the nodes.


class UntranslatableError(OneplyError):
    def __init__(self, what: str) -> None:
        super().__init__(f"This network uses {what}, which oneply cannot write as ONNX. Export it as a .oneply file.")


def element_type(dtype: DTypeLike) -> int:
    """Narrow integers are held as int32, because runtimes lack many operators for them."""
    return helper.np_dtype_to_tensor_dtype(_held_as(np.dtype(dtype)))


def _held_as(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.int32) if dtype.kind in "iu" and dtype.itemsize < 4 else dtype


class Graph:
    def __init__(self, inputs: Tensors) -> None:
        self._inputs = inputs
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[str, np.ndarray] = {}
        self._names: dict[object, str] = {}

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        return self.add_with_outputs(1, operator, *inputs, **attributes)[0]

    def add_with_outputs(self, count: int, operator: str, *inputs: str, **attributes: Any) -> list[str]:
        key = (operator, inputs, repr(attributes))
        is_new = key not in self._names
        name = self._names.setdefault(key, f"v{len(self._names)}")
        names = [name, *(f"{name}_{index}" for index in range(1, count))]
        if is_new:
            self._nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names

    def known(self, value: str) -> np.ndarray | None:
        """Its numbers, if it is a constant."""
        return self._constants.get(value)

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.add("Cast", value, to=element_type(dtype))

    def constant(self, value: ArrayLike, dtype: DTypeLike) -> str:
        """A large one is stored in the narrowest type that holds it exactly. A runtime widens it once, on loading."""
        array = np.asarray(value).astype(_held_as(np.dtype(dtype)), copy=False)
        stored = _narrowed(array) if array.size >= _WORTH_NARROWING else array
        key = (stored.dtype, stored.shape, hashlib.sha256(stored.tobytes()).digest())
        name = self._names.setdefault(key, f"c{len(self._names)}")
        self._constants[name] = stored
        return name if stored.dtype == array.dtype else self.cast(name, array.dtype)

    def sizes(self, sizes: Sequence[Size]) -> str:
        """An int64 vector."""
        if all(isinstance(size, int | np.integer) for size in sizes):
            return self.constant(list(sizes), np.int64)
        return self.add("Concat", *map(self._size, sizes), axis=0)

    def _size(self, size: Size) -> str:
        return functools.reduce(functools.partial(self.add, "Mul"), map(self._factor, str(size).split("*")))

    def _factor(self, text: str) -> str:
        if text.removeprefix("-").isdecimal():
            return self.constant([int(text)], np.int64)
        for name, (_, shape) in self._inputs.items():
            if text in (axes := list(map(str, shape))):
                return self.add("Shape", name, start=axes.index(text), end=axes.index(text) + 1)
        raise UntranslatableError(f"an axis of length {text}")

    def reshape(self, value: str, shape: Sequence[Size]) -> str:
        if sum(not isinstance(size, int) for size in shape) == 1:
            shape = [size if isinstance(size, int) else -1 for size in shape]
        return self.add("Reshape", value, self.sizes(shape))

    def transpose(self, value: str, order: Sequence[int]) -> str:
        return value if list(order) == sorted(order) else self.add("Transpose", value, perm=list(map(int, order)))

    def finish(self, outputs: Tensors, values: Sequence[str]) -> onnx.ModelProto:
        """Leaves out whatever the outputs do not depend on."""
        named = [helper.make_node("Identity", [value], [name]) for name, value in zip(outputs, values, strict=True)]
        needed, kept = set(outputs), []
        for node in reversed([*self._nodes, *named]):
            if needed.intersection(node.output):
                needed.update(node.input)
                kept.append(node)
        constants = {name: array for name, array in self._constants.items() if name in needed}
        if sum(array.nbytes for array in constants.values()) > _LARGEST_FILE:
            raise OneplyError("An ONNX file holds at most 2 GB, and these weights need more. --half halves them.")
        graph = helper.make_graph(kept[::-1], "oneply", _declared(self._inputs), _declared(outputs))
        model = helper.make_model_gen_version(
            graph, producer_name="oneply", opset_imports=[helper.make_opsetid("", OPSET)]
        )
        model.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in constants.items())
        return model


def _narrowed(array: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        narrower = (array.astype(dtype) for dtype in (np.int8, np.float16) if np.dtype(dtype).itemsize < array.itemsize)
        return next((each for each in narrower if np.array_equal(each, array)), array)


def _declared(tensors: Tensors) -> list[onnx.ValueInfoProto]:
    return [
        helper.make_tensor_value_info(name, element_type(dtype), [s if isinstance(s, int) else str(s) for s in shape])
        for name, (dtype, shape) in tensors.items()
    ]
