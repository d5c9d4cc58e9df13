"""How kernels are compiled and cached."""

import hashlib
import logging
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

Function = TypeVar("Function", bound=Callable[..., Any])

# In a kernel, `int` keeps a number's width, and each width would compile a callee again.
int64 = cast(Callable[[Any], int], np.int64)

_PACKAGE = Path(__file__).parent
_OWN_IMPORT = re.compile(rb"^from grayfactor\.([\w.]+) import", re.MULTILINE)


class CompileClock:
    """Runs while any thread compiles or loads a kernel."""

    def __init__(self, now: Callable[[], float] = time.perf_counter) -> None:
        self._now, self._lock = now, threading.Lock()
        self._threads = 0
        self._since = self._total = 0.0

    @property
    def seconds(self) -> float:
        with self._lock:
            return self._total + (self._now() - self._since if self._threads else 0)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._count(+1)
        try:
            yield
        finally:
            self._count(-1)

    def _count(self, change: int) -> None:
        with self._lock:
            now = self._now()
            self._total += now - self._since if self._threads else 0
            self._since = now
            self._threads += change


compile_clock = CompileClock()


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL, and keep the machine code on disk."""
    dispatcher = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    # Numba raises when no folder at all is writable; every process then compiles for itself.
    with suppress(RuntimeError):
        dispatcher._cache = _KernelCache(function)
    dispatcher.compile = compile_clock.running()(dispatcher.compile)
    return dispatcher


def device(function: Function) -> Function:
    """A small function that only kernels call. It may not allocate, and counts no references."""
    return numba.njit(
        function,
        error_model="numpy",
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
    )


class _KernelCache(FunctionCache):
    """Numba's cache, which alone would miss an edit to a callee in another file."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = source_digest(Path(function.__code__.co_filename))

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would import its whole compiler here: half a second that cached code does not need.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            if cached := self._load_overload(signature, context):
                return cached
        logging.getLogger(__name__).info("compiling %s", self._py_func.__name__)
        return None


@cache
def source_digest(path: Path) -> bytes:
    """A hash of a module and of all the modules of this package that it imports."""
    source = path.read_bytes()
    digest = hashlib.sha256(source)
    for name in _OWN_IMPORT.findall(source):
        module = _PACKAGE.joinpath(*name.decode().split(".")).with_suffix(".py")
        if module.exists():
            digest.update(source_digest(module))
    return digest.digest()
