"""The numba settings that every compiled loop shares."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba

#: An integer whose width and sign a kernel chooses for speed.
Index = Any
Function = TypeVar("Function", bound=Callable[..., Any])

# Counting references to arrays costs more than the work in loops this short. Without numba's
# runtime nothing is counted, and nothing can be allocated.
INLINE_SETTINGS = {
    "_nrt": False,
    "error_model": "numpy",
    "forceinline": True,
    # Entry points for Python and C would take 40% of a learner's time to compile.
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
_KERNEL_SETTINGS = {"nogil": True, "error_model": "numpy"}
_LINKED_SETTINGS = {**_KERNEL_SETTINGS, "_nrt": False}


def kernel(function: Function) -> Function:
    """Compile a loop that calls no compiled code in other files, and cache it on disk."""
    return _cached(function, _KERNEL_SETTINGS)


def inline(function: Function) -> Function:
    """Compile a small step that allocates nothing. Only kernels can call it: Python would crash."""
    return numba.njit(**INLINE_SETTINGS)(function)


def linked_kernel(*patterns: str) -> Callable[[Function], Function]:
    """Compile a loop that allocates nothing and calls steps in the package's files `patterns`.

    numba's cache notices a change to the kernel's own file only, so a checksum of the others
    goes into the name under which it is cached.
    """
    package = Path(__file__).parent
    paths = sorted(path for pattern in patterns for path in package.glob(pattern))
    checksum = zlib.crc32(b"".join(path.read_bytes() for path in paths))

    def compile_linked(function: Function) -> Function:
        function.__qualname__ += f"_{checksum:08x}"
        return _cached(function, _LINKED_SETTINGS)

    return compile_linked


def uncached(linked: Function) -> Function:
    """A copy of a `linked_kernel` that neither reads nor writes the cache on disk."""
    return numba.njit(**_LINKED_SETTINGS)(linked.py_func)  # type: ignore[attr-defined]


def specialised(compiled: Function, *examples: object) -> Function:
    """A kernel for arguments of just these types, which spares each call a search by its types."""
    return compiled.compile(tuple(map(numba.typeof, examples)))  # type: ignore[attr-defined]


def _cached(function: Function, settings: dict[str, Any]) -> Function:
    try:
        return numba.njit(cache=True, **settings)(function)
    except RuntimeError:  # No folder can be written to, so each process compiles for itself.
        return numba.njit(**settings)(function)
