"""From a JAX function to an ONNX graph, one primitive at a time.

jax2onnx does not serve: it replaces `jax.numpy`'s functions with its own, which refuse our features, and its current
release rules out our Orbax.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
import onnx
from jax.extend.core import Literal

from oneply.model.onnx import arithmetic, indexing
from oneply.model.onnx.arithmetic import Step
from oneply.model.onnx.graph import Graph, Tensors, UntranslatableError

_RULES = arithmetic.RULES | indexing.RULES
_MOST_FOLDED = 64  # Elements.
_CALLS = {"custom_jvp_call": "call_jaxpr", "custom_vjp_call": "call_jaxpr", "jit": "jaxpr"}  # And where the body is.


def trace_to_onnx(function: Callable[..., Sequence[Any]], inputs: Tensors, outputs: Sequence[str]) -> onnx.ModelProto:
    """The shapes of `inputs` may hold sizes from `jax.export.symbolic_shape`, which stay free in the graph."""
    shapes = [jax.ShapeDtypeStruct(shape, dtype) for dtype, shape in inputs.values()]
    with jax.disable_jit():  # It also unrolls loops.
        program = jax.make_jaxpr(function)(*shapes)
    values = _translate(graph := Graph(inputs), program, list(inputs))
    declared = {name: (each.dtype, each.shape) for name, each in zip(outputs, program.out_avals, strict=True)}
    return graph.finish(declared, values)


def _is_small_constant(graph: Graph, equation: Any, inputs: list[str]) -> bool:
    """It is worked out now, so that the rules can see indices and shifts that are fixed."""
    shape = equation.outvars[0].aval.shape
    is_small = all(isinstance(size, int) for size in shape) and math.prod(shape) <= _MOST_FOLDED
    is_known = bool(inputs) and all(graph.known(name) is not None for name in inputs)
    return is_small and is_known and not equation.primitive.multiple_results


def _translate(graph: Graph, program: Any, arguments: list[str]) -> list[str]:
    body = program.jaxpr
    constants = [
        graph.constant(value, each.aval.dtype) for each, value in zip(body.constvars, program.consts, strict=True)
    ]
    names = dict(zip([*body.constvars, *body.invars], [*constants, *arguments], strict=True))

    def name_of(atom: Any) -> str:
        aval = atom.aval
        return graph.constant(atom.val, aval.dtype) if isinstance(atom, Literal) else names[atom]

    for equation in body.eqns:
        primitive, inputs = equation.primitive.name, list(map(name_of, equation.invars))
        results: str | list[str]
        if primitive in _CALLS:
            results = _translate(graph, equation.params[_CALLS[primitive]], inputs)
        elif primitive == "platform_index":
            results = ""
        elif primitive == "cond" and equation.params.get("branches_platforms"):  # The last is for any platform.
            results = _translate(graph, equation.params["branches"][-1], inputs[1:])
        elif primitive in _RULES and _is_small_constant(graph, equation, inputs):
            numbers = [
                np.asarray(graph.known(name), each.aval.dtype)
                for name, each in zip(inputs, equation.invars, strict=True)
            ]
            results = graph.constant(
                equation.primitive.bind(*numbers, **equation.params), equation.outvars[0].aval.dtype
            )
        elif primitive in _RULES:
            given, made = [each.aval for each in equation.invars], equation.outvars[0].aval
            dtype, shapes = (given[0] if given else made).dtype, [each.shape for each in given]
            results = _RULES[primitive](Step(graph, inputs, equation.params, dtype, shapes, made.dtype, made.shape))
        else:
            raise UntranslatableError(f"JAX's `{primitive}`")
        names.update(zip(equation.outvars, [results] if isinstance(results, str) else results, strict=True))
    return list(map(name_of, body.outvars))
