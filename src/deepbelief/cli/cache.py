"""The cache of compiled code that commands share."""


def cache_compiled_code() -> None:
    """Let later commands reuse what this one compiles, unless the user set JAX's cache up."""
    import jax

    from deepbelief.data.datasets import cache_folder

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
