"""Process-wide JAX settings, made only where the user has not made them."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from oneply.storage.cache import cache_folder

_CACHE_SECONDS = 0.02  # Drawing a network's first weights takes dozens of programs that small.
CompilerOptions = dict[str, Any]
# Unless it is asked, XLA leaves half of an AVX-512 register unused.
FULL_COMPILE: CompilerOptions = {"xla_cpu_prefer_vector_width": 512}
# For a CPU program that runs only a few times: it compiles six times as fast, and runs four times as slowly.
QUICK_COMPILE: CompilerOptions = {"xla_backend_optimization_level": 0}
# For one of small arrays: it compiles in under half the time, and runs as fast.
LIGHT_COMPILE = FULL_COMPILE
if jax.__version_info__ < (0, 11):  # Later versions have only the emitters that are slower to compile.
    QUICK_COMPILE["xla_cpu_use_fusion_emitters"] = False
    LIGHT_COMPILE = FULL_COMPILE | QUICK_COMPILE | {"xla_backend_optimization_level": 1}
# By default XLA compiles and times many Triton kernels for each product and fusion. On an H200 that took up to
# minutes for a program, and cuBLAS's products were as fast.
GPU_COMPILE: CompilerOptions = {
    "xla_gpu_enable_triton_gemm": False,
    "xla_gpu_experimental_enable_fusion_autotuner": False,
}


@functools.cache
def jitted(function: Callable[..., Any], static_argnums: tuple[int, ...], platform: str | None = None) -> Any:
    """`jax.jit` with a platform's options, by default this machine's. Asking for that starts JAX, so call it late."""
    is_gpu = (platform or jax.default_backend()) == "gpu"
    return jax.jit(function, static_argnums=static_argnums, compiler_options=GPU_COMPILE if is_gpu else None)


def keep_compiled_programs() -> None:
    """Turns on JAX's persistent compilation cache, so that a second start takes seconds.

    Not on several hosts. Only the first writes the cache, and if it alone skipped compiling, the others could wait for
    its share of XLA's autotuning.
    """
    if jax.config.values["jax_compilation_cache_dir"] is None and not jax.distributed.is_initialized():
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", _CACHE_SECONDS)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"
