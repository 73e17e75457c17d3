"""The files that commands write: their output, and the cache of compiled code."""

import os
from pathlib import Path


def require_writable(path: Path | None, force: bool) -> None:
    """Refuse, before any work is done, an output that would be lost or would destroy a file."""
    if path is None:
        return
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file; name a file for the output.")
    if path.exists() and not force:
        raise ValueError(f"{path} exists; name another output, or add --force to replace it.")
    if not os.access(path.resolve().parent, os.W_OK | os.X_OK):
        raise ValueError(f"The folder of {path} does not exist or cannot be written to.")


def cache_compiled_code() -> None:
    """Let later commands reuse what this one compiles, unless the user set JAX's cache up."""
    import jax

    from deepbelief.data.datasets import cache_folder

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
