"""JAX's primitives that move data about, as ONNX operators."""

import numpy as np

from oneply.model.onnx.arithmetic import Rule, Step
from oneply.model.onnx.graph import UntranslatableError


def _spread(step: Step, value: str, shape: tuple, axes: tuple[int, ...]) -> str:
    """`value` with its axes placed at `axes`, and repeated to the step's shape."""
    graph, had = step.graph, dict(zip(axes, shape, strict=True))
    if added := [axis for axis in range(len(step.out_shape)) if axis not in had]:
        value = graph.add("Unsqueeze", value, graph.sizes(added))
    repeats = [1 if had.get(axis, 1) == size else size for axis, size in enumerate(step.out_shape)]
    return value if all(each == 1 for each in repeats) else graph.add("Expand", value, graph.sizes(repeats))


def _broadcast(step: Step) -> str:
    return _spread(step, step.inputs[0], step.shapes[0], step.params["broadcast_dimensions"])


def _scalar(step: Step, size: object) -> str:
    return step.graph.cast(step.graph.add("Squeeze", step.graph.sizes([size])), step.out_dtype)


def _iota(step: Step) -> str:
    axis, graph = step.params["dimension"], step.graph
    start, stride = (graph.constant(number, step.out_dtype) for number in (0, 1))
    counted = graph.add("Range", start, _scalar(step, step.out_shape[axis]), stride)
    return _spread(step, counted, (step.out_shape[axis],), (axis,))


def _reshape(step: Step) -> str:
    graph = step.graph
    return graph.reshape(graph.transpose(step.inputs[0], step.params.get("dimensions") or ()), step.out_shape)


def _slice(step: Step) -> str:
    starts, ends, axes = step.params["start_indices"], step.params["limit_indices"], range(len(step.out_shape))
    strides = step.params["strides"] or [1] * len(axes)
    return step.graph.add("Slice", *step.inputs, *map(step.graph.sizes, (starts, ends, axes, strides)))


def _reverse(step: Step) -> str:
    axes = step.params["dimensions"]
    last, before_first = [-1] * len(axes), [-(2**62)] * len(axes)
    return step.graph.add("Slice", *step.inputs, *map(step.graph.sizes, (last, before_first, axes, last)))


def _split(step: Step) -> list[str]:
    sizes = step.params["sizes"]
    return step.graph.add_with_outputs(
        len(sizes), "Split", *step.inputs, step.graph.sizes(sizes), axis=step.params["axis"]
    )


def _stack(step: Step) -> str:
    graph, axis = step.graph, step.params["axis"]
    return graph.add("Concat", *(graph.add("Unsqueeze", each, graph.sizes([axis])) for each in step.inputs), axis=axis)


def _unstack(step: Step) -> list[str]:
    graph, axis = step.graph, step.params["axis"]
    places = range(step.shapes[0][axis])
    return [graph.add("Gather", *step.inputs, graph.constant(place, np.int64), axis=axis) for place in places]


def _pad(step: Step) -> str:
    before, after, between = zip(*step.params["padding_config"], strict=True)
    if any(between):
        raise UntranslatableError("padding between elements")
    return step.graph.add("Pad", step.inputs[0], step.graph.sizes([*before, *after]), step.inputs[1])


def _gather(step: Step) -> str:
    """An index that is out of range is an error in ONNX, where JAX would clamp it."""
    graph, (shape, index_shape) = step.graph, step.shapes
    numbers, sizes = step.params["dimension_numbers"], step.params["slice_sizes"]
    value, indices, indexed = step.inputs[0], graph.cast(step.inputs[1], np.int64), numbers.start_index_map
    others = [axis for axis in range(len(shape)) if axis not in indexed]
    if numbers.operand_batching_dims or any(sizes[axis] != shape[axis] for axis in others):
        raise UntranslatableError("indexing under vmap, or of part of an axis")
    if len(index_shape) == 1:  # A single slice. With symbolic sizes, that is what JAX makes of `x[:, 2:5]`.
        start = graph.known(step.inputs[1])
        if start is not None and len(indexed) == 1 and numbers.collapsed_slice_dims == indexed:
            return graph.add("Gather", value, graph.constant(start[0], np.int64), axis=indexed[0])
        ends = graph.add("Add", indices, graph.sizes([sizes[axis] for axis in indexed]))
        value = graph.add("Slice", value, indices, ends, graph.sizes(indexed))
        dropped = numbers.collapsed_slice_dims
        return graph.add("Squeeze", value, graph.sizes(dropped)) if dropped else value
    if any(sizes[axis] != 1 for axis in indexed):
        raise UntranslatableError("several slices at once")
    value = graph.transpose(value, [*indexed, *others])
    if len(indexed) == 1:  # Far faster.
        value = graph.add("Gather", value, graph.add("Squeeze", indices, graph.sizes([-1])))
    else:
        value = graph.add("GatherND", value, indices)
    # The indices' axes have come first, and the slices' last.
    order = [axis for axis in range(len(step.out_shape)) if axis not in numbers.offset_dims] + [*numbers.offset_dims]
    if set(indexed) != set(numbers.collapsed_slice_dims):
        value = graph.reshape(value, [step.out_shape[axis] for axis in order])
    return graph.transpose(value, np.argsort(order).tolist())


RULES: dict[str, Rule] = {
    "broadcast_in_dim": _broadcast,
    "concatenate": lambda step: step.apply("Concat", axis=step.params["dimension"]),
    "dim_as_value": lambda step: _scalar(step, step.params["dim"]),
    "gather": _gather,
    "iota": _iota,
    "pad": _pad,
    "reshape": _reshape,
    "rev": _reverse,
    "slice": _slice,
    "split": _split,
    "squeeze": lambda step: step.graph.add("Squeeze", *step.inputs, step.graph.sizes(step.params["dimensions"])),
    "stack": _stack,
    "transpose": lambda step: step.graph.transpose(step.inputs[0], step.params["permutation"]),
    "unstack": _unstack,
}
