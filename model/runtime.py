"""Process-wide JAX settings, made only where the user has not made them."""

import jax

from oneply.storage.cache import cache_folder

_CACHE_SECONDS = 0.3


def keep_compiled_programs() -> None:
    """Turns on JAX's persistent compilation cache, so that a second start takes seconds."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "jax"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", _CACHE_SECONDS)


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"
