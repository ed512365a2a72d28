"""Process-wide JAX settings, made only where the user has not made them."""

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
