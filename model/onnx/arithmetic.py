"""JAX's elementwise primitives and reductions, as ONNX operators."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from oneply.model.onnx.graph import Graph, Size, UntranslatableError


class Step(NamedTuple):
    """One use of a primitive."""

    graph: Graph
    inputs: list[str]
    params: dict[str, Any]
    dtype: np.dtype  # Of the first input, if there is one.
    shapes: list[tuple[Size, ...]]  # Of the inputs.
    out_dtype: np.dtype
    out_shape: tuple[Size, ...]

    def apply(self, operator: str, **attributes: Any) -> str:
        return self.graph.add(operator, *self.inputs, **attributes)


Rule = Callable[[Step], str | list[str]]

_SAME = {
    "abs": "Abs",
    "cos": "Cos",
    "div": "Div",
    "eq": "Equal",
    "erf": "Erf",
    "exp": "Exp",
    "floor": "Floor",
    "ge": "GreaterOrEqual",
    "gt": "Greater",
    "le": "LessOrEqual",
    "log": "Log",
    "logistic": "Sigmoid",
    "lt": "Less",
    "max": "Max",
    "min": "Min",
    "sign": "Sign",
    "sin": "Sin",
    "sqrt": "Sqrt",
    "tanh": "Tanh",
}
_OVERFLOWING = {"add": "Add", "sub": "Sub", "mul": "Mul", "neg": "Neg"}
_LOGIC = {"and": "And", "or": "Or", "xor": "Xor", "not": "Not"}


def _is_narrow(dtype: np.dtype) -> bool:
    return dtype.kind in "iu" and dtype.itemsize < 4


def _wrapped(step: Step, value: str) -> str:
    """A narrow integer is held as int32, and must still overflow as it would have."""
    if not _is_narrow(step.out_dtype):
        return value
    if step.out_dtype.kind == "i":
        raise UntranslatableError(f"{step.out_dtype} arithmetic")
    return step.graph.add("BitwiseAnd", value, step.graph.constant(np.iinfo(step.out_dtype).max, np.int32))


def _overflowing(operator: str, step: Step) -> str:
    return _wrapped(step, step.apply(operator))


def _logic(operator: str, step: Step) -> str:
    if step.dtype.kind == "b":
        return step.apply(operator)
    value = step.apply(f"Bitwise{operator}")
    return _wrapped(step, value) if operator == "Not" else value


def _convert(step: Step) -> str:
    graph, (value,), wanted = step.graph, step.inputs, step.out_dtype
    if step.dtype == wanted:
        return value
    if step.dtype.kind == "f" and _is_narrow(wanted):  # XLA saturates.
        limits = np.iinfo(wanted)
        value = graph.add("Clip", value, *(graph.constant(end, step.dtype) for end in (limits.min, limits.max)))
    value = graph.cast(value, wanted)
    return _wrapped(step, value) if step.dtype.kind in "iu" else value


def _select(step: Step) -> str:
    if len(step.inputs) != 3 or step.dtype.kind != "b":
        raise UntranslatableError("a choice by number")
    add, (condition, otherwise, chosen) = step.graph.add, step.inputs
    if step.out_dtype.kind == "b":  # Runtimes have no Where for these.
        return add("Or", add("And", condition, chosen), add("And", add("Not", condition), otherwise))
    return add("Where", condition, chosen, otherwise)


def _shift(direction: str, step: Step) -> str:
    """ONNX shifts only unsigned integers. A cast between two types of one size keeps the bits."""
    graph = step.graph
    places = graph.known(step.inputs[1])
    if direction == "LEFT" and places is not None:  # A product needs no casts, and overflows in the same way.
        return _wrapped(step, graph.add("Mul", step.inputs[0], graph.constant(1 << places.astype(np.int64), np.int32)))
    shifted = graph.add("BitShift", *(graph.cast(each, np.uint32) for each in step.inputs), direction=direction)
    return _wrapped(step, graph.cast(shifted, np.int32))


def _shift_right_with_sign(step: Step) -> str:
    add, value = step.graph.add, step.inputs[0]
    divisor = add("Pow", step.graph.constant(2, step.dtype), step.inputs[1])
    return add("Div", add("Sub", value, add("Mod", value, divisor)), divisor)


def _count_bits(step: Step) -> str:
    """Each half of 16 bits is looked up. A negative index counts from the end, which suits the upper half."""
    graph, (value,) = step.graph, step.inputs
    add, constant = graph.add, functools.partial(graph.constant, dtype=np.int32)
    lower = add("BitwiseAnd", value, constant(0xFFFF))
    upper = add("Div", add("Sub", value, lower), constant(2**16))
    table = constant(np.bitwise_count(np.arange(2**16)))
    return add("Add", add("Gather", table, lower), add("Gather", table, upper))


def _round(step: Step) -> str:
    if step.params["rounding_method"].name == "TO_NEAREST_EVEN":
        return step.apply("Round")
    add, half = step.graph.add, step.graph.constant(0.5, step.dtype)
    return add("Mul", step.apply("Sign"), add("Floor", add("Add", step.apply("Abs"), half)))


def _reduce(operator: str, step: Step) -> str:
    graph, (value,), is_logical = step.graph, step.inputs, step.dtype.kind == "b"
    value = graph.cast(value, np.float32) if is_logical else value
    value = graph.add(operator, value, graph.sizes(step.params["axes"]), keepdims=0, noop_with_empty_axes=1)
    return graph.cast(value, bool) if is_logical else _wrapped(step, value)


def _argmax(step: Step) -> str:
    graph, (axis,) = step.graph, step.params["axes"]
    value = graph.cast(step.inputs[0], np.int32) if step.dtype.kind == "b" else step.inputs[0]
    return graph.cast(graph.add("ArgMax", value, axis=axis, keepdims=0), step.out_dtype)


def _sort(step: Step) -> str:
    if len(step.inputs) > 1:
        raise UntranslatableError("a sort by key")
    axis = step.params["dimension"]
    count = step.graph.sizes([step.out_shape[axis]])
    return step.graph.add_with_outputs(2, "TopK", *step.inputs, count, axis=axis, largest=0)[0]


def _dot_general(step: Step) -> str:
    """As one MatMul: [batch..., rows, summed] by [batch..., summed, columns]."""
    graph, (summed, batch), matrices = step.graph, step.params["dimension_numbers"], []
    for side, (value, shape) in enumerate(zip(step.inputs, step.shapes, strict=True)):
        free = [axis for axis in range(len(shape)) if axis not in (*summed[side], *batch[side])]
        groups = [[axis] for axis in batch[side]] + ([summed[side], free] if side else [free, summed[side]])
        value = graph.transpose(value, [axis for group in groups for axis in group])
        if any(len(group) != 1 for group in groups):
            value = graph.reshape(value, [math.prod(shape[axis] for axis in group) for group in groups])
        matrices.append(value)
    return graph.reshape(graph.add("MatMul", *matrices), step.out_shape)


def _convolution(step: Step) -> str:
    """For users' networks. ONNX wants the channels before the other axes."""
    graph, params = step.graph, step.params
    if params["batch_group_count"] != 1 or set(params["lhs_dilation"]) != {1}:
        raise UntranslatableError("a transposed convolution")
    *orders, out_order = params["dimension_numbers"]
    before, after = zip(*params["padding"], strict=True)
    sizes = {"strides": params["window_strides"], "dilations": params["rhs_dilation"], "pads": [*before, *after]}
    attributes: dict[str, Any] = {name: list(map(int, each)) for name, each in sizes.items()}
    value = graph.add(
        "Conv", *map(graph.transpose, step.inputs, orders), group=params["feature_group_count"], **attributes
    )
    return graph.transpose(value, np.argsort(out_order).tolist())


_REDUCTIONS = {"sum": "ReduceSum", "max": "ReduceMax", "or": "ReduceMax", "min": "ReduceMin", "and": "ReduceMin"}

RULES: dict[str, Rule] = {
    **{name: functools.partial(Step.apply, operator=operator) for name, operator in _SAME.items()},
    **{name: functools.partial(_overflowing, operator) for name, operator in _OVERFLOWING.items()},
    **{name: functools.partial(_logic, operator) for name, operator in _LOGIC.items()},
    **{f"reduce_{name}": functools.partial(_reduce, operator) for name, operator in _REDUCTIONS.items()},
    "argmax": _argmax,
    "conv_general_dilated": _convolution,
    "convert_element_type": _convert,
    "dot_general": _dot_general,
    "integer_pow": lambda step: step.graph.add("Pow", *step.inputs, step.graph.constant(step.params["y"], step.dtype)),
    "ne": lambda step: step.graph.add("Not", step.apply("Equal")),
    "rem": lambda step: step.apply("Mod", fmod=1),
    "round": _round,
    "rsqrt": lambda step: step.graph.add("Reciprocal", step.apply("Sqrt")),
    "select_n": _select,
    "population_count": _count_bits,
    "shift_left": functools.partial(_shift, "LEFT"),
    "shift_right_arithmetic": _shift_right_with_sign,
    "shift_right_logical": functools.partial(_shift, "RIGHT"),
    "sort": _sort,
    "square": lambda step: _wrapped(step, step.graph.add("Mul", *step.inputs, *step.inputs)),
    "stop_gradient": lambda step: step.inputs[0],
}
