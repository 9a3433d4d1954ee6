"""Row blocks, and the threads that work through them."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from itertools import pairwise, repeat
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from npivo.errors import NpivoError

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK_ROWS = 2048
# A run is what one thread adds up before it hands over, and what Ctrl-C leaves running.
MAX_BLOCKS_IN_RUN = 2
MIN_RUNS = 16


def block_slices(count: int, rows: int = BLOCK_ROWS) -> list[slice]:
    """Cut `count` rows into near-equal blocks of at most `rows`, whatever the thread count."""
    blocks = -(-count // rows)
    if 2 * count > rows:
        blocks += blocks % 2  # so that a short pass does not leave one of two threads idle
    edges = [count * block // blocks for block in range(blocks + 1)] if blocks else []
    return [slice(start, stop) for start, stop in pairwise(edges)]


def block_runs(count: int) -> list[list[slice]]:
    """The blocks of `count` rows, in runs of consecutive ones."""
    slices = block_slices(count)
    length = min(max(len(slices) // MIN_RUNS, 1), MAX_BLOCKS_IN_RUN)
    return [slices[start : start + length] for start in range(0, len(slices), length)]


def thread_count() -> int:
    """NPIVO_NUM_THREADS, or else the number of cores that this process may use."""
    setting = os.environ.get("NPIVO_NUM_THREADS", "").strip()
    if setting:
        if not setting.isdecimal() or int(setting) < 1:
            raise NpivoError(f"NPIVO_NUM_THREADS is {setting!r}; set it to a positive integer.")
        return int(setting)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class _Process:
    """What the threads of one process share."""

    def __init__(self) -> None:
        self.blas_holders = 0
        self.blas_threads: list[int] = []  # before the first holder came
        self.forget_threads()

    def forget_threads(self) -> None:
        """A forked child has none of its parent's threads, and may have its lock held."""
        self.lock = threading.RLock()
        self.pools: dict[int, ThreadPoolExecutor] = {}

    def pool(self, threads: int) -> ThreadPoolExecutor:
        with self.lock:
            if threads not in self.pools:
                self.pools[threads] = ThreadPoolExecutor(
                    threads, "npivo", initializer=setattr, initargs=(_thread, "inline", True)
                )
            return self.pools[threads]


_thread = threading.local()
_process = _Process()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_process.forget_threads)


def stop_idle_threads() -> None:
    """For a host that forks without telling Python, whose child would wait for dead threads."""
    with _process.lock:
        while _process.pools and not _process.blas_holders:
            _process.pools.popitem()[1].shutdown()


@cache
def _blas_libraries() -> list[Any]:
    # The search for libraries is slow and made once, so SciPy's own BLAS must be loaded by then.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(counts: Iterable[int]) -> None:
    for library, count in zip(_blas_libraries(), counts, strict=False):
        library.set_num_threads(count)
        # From threadpoolctl 3.8, OpenBLAS obeys only the thread that last set it, until let go.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Hold BLAS to one thread until the last thread that asked for this has left."""
    with _process.lock:
        if not _process.blas_holders:
            _process.blas_threads = [library.num_threads for library in _blas_libraries()]
        _set_blas_threads(repeat(1))  # every time, since MKL and OpenMP keep a limit per thread
        _process.blas_holders += 1
    try:
        yield
    finally:
        with _process.lock:
            _process.blas_holders -= 1
            if not _process.blas_holders:
                _set_blas_threads(_process.blas_threads)


@contextmanager
def on_this_thread() -> Iterator[None]:
    """Keep all work on the calling thread, where Dask has already filled the cores."""
    before = getattr(_thread, "inline", False)
    _thread.inline = True
    try:
        yield
    finally:
        _thread.inline = before


def stream_threads(
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Generator[Result, None, None]:
    """Yield `function` of each item in order, with only a few results in memory at a time."""
    items = list(items)
    threads = thread_count()
    with single_threaded_blas():
        if threads == 1 or len(items) < 2 or getattr(_thread, "inline", False):
            yield from map(function, items)
            return
        pool, error_state = _process.pool(threads), np.geterr()

        def as_in_caller(item: Item) -> Result:
            with single_threaded_blas(), np.errstate(**error_state):
                return function(item)

        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(as_in_caller, item))
                if len(pending) > 2 * threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def map_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`function` of each item, in order, on all cores; inline when called from such a function."""
    return list(stream_threads(function, items))
