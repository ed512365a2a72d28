"""Programs for this CPU, kept compiled between starts.

JAX's own cache finds a program by its HLO, so it must first import Flax and trace the code, which takes seconds. Here a
program is found by a hash of the source code, the libraries and the processor, and is loaded with no tracing.
"""

import functools
import hashlib
import os
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple, Self

import jax
import msgspec
import numpy as np
from jax.extend.backend import get_compile_options

from oneply.board import tokens
from oneply.core.cores import processor
from oneply.model.runtime import CompilerOptions
from oneply.storage.cache import read_entry, write_entry

_LIBRARIES = ("jax", "jaxlib", "flax", "numpy")
_KIND = "programs"


class _Stored(msgspec.Struct):
    layout: Any  # Of the outputs: nested lists, with 0 for each array.
    executable: bytes


class Program(NamedTuple):
    """It returns its function's arrays in nested lists, whatever kinds of tuple they were in."""

    executable: Any
    layout: Any

    @classmethod
    def load(cls, identity: object) -> Self | None:
        content = read_cached(identity)
        if content is None:
            return None
        stored, device = msgspec.msgpack.decode(content, type=_Stored), _device()
        return cls(device.client.deserialize_executable(stored.executable, [device], _settings({})), stored.layout)

    @classmethod
    def compile(cls, identity: object, function: Callable, arguments: tuple, options: CompilerOptions) -> Self:
        """`identity` must settle the function, the arguments' shapes and the options, given oneply's source code."""
        # Plain lowering may turn the function's constants into further arguments. An export keeps them inside.
        exported, device = jax.export.export(jax.jit(function, keep_unused=True))(*arguments), _device()
        outputs = jax.tree.unflatten(exported.out_tree, [0] * len(exported.out_avals))
        layout = msgspec.json.decode(msgspec.json.encode(outputs))
        # Past JAX's cache, which would hold a second copy, and does not notice all damage.
        executable = device.client.compile_and_load(exported.mlir_module_serialized, [device], _settings(options))
        write_cached(identity, msgspec.msgpack.encode(_Stored(layout, device.client.serialize_executable(executable))))
        return cls(executable, layout)

    def __call__(self, *arguments: object) -> Any:
        given, device = jax.tree.leaves(arguments), _device()
        arrays = [each if isinstance(each, jax.Array) else jax.device_put(each, device) for each in given]
        outputs = self.executable.execute_sharded(arrays).disassemble_into_single_device_arrays()
        return jax.tree.unflatten(jax.tree.structure(self.layout), [array for (array,) in outputs])


def read_cached(identity: object) -> bytes | None:
    """None if it is absent, unreadable or damaged."""
    return read_entry(_KIND, _described(identity))


def write_cached(identity: object, content: bytes) -> None:
    if _source_hash() == _SOURCE_AT_IMPORT:  # Or it was edited meanwhile, and the running code may be either version.
        write_entry(_KIND, _described(identity), content)


def _device() -> Any:
    return jax.local_devices()[0]


def _settings(options: CompilerOptions) -> Any:
    """They name the device, which on each of several hosts has another number."""
    return get_compile_options(1, 1, np.array([[_device().id]]), options)


def _described(identity: object) -> str:
    settings: Mapping[str, object] = jax.config.values
    tracing = [settings[name] for name in ("jax_enable_x64", "jax_default_matmul_precision")]
    return repr([identity, _SOURCE_AT_IMPORT, _libraries(), processor(), os.environ.get("XLA_FLAGS"), tracing])


@functools.cache
def _libraries() -> list[str]:
    return list(map(metadata.version, _LIBRARIES))


def _source_hash() -> str:
    """Of all the code that a network or its features run."""
    digest = hashlib.sha256()
    for folder in (Path(__file__).parent, Path(tokens.__file__).parent):
        for file in sorted(folder.rglob("*.py")):
            digest.update(file.read_bytes())
    return digest.hexdigest()


_SOURCE_AT_IMPORT = _source_hash()
