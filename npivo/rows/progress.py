"""The progress bar of a whole fit, or of a later pass over the rows."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

Show = Callable[[float], object]

LONG_PASS_ROWS = 100_000
LONG_PASS_SECONDS = 0.5


@dataclass
class _Bar:
    drawn: Any  # a tqdm bar, whose total is 1
    goals: list[float]  # to which the next passes fill it


_open_bar: ContextVar[_Bar | None] = ContextVar("npivo progress", default=None)


def shows_progress(progress: bool | None, count: int) -> bool:
    """`None` shows a bar only for many rows, and only at a prompt or in a notebook."""
    if progress is not None:
        return progress
    return count >= LONG_PASS_ROWS and (hasattr(sys, "ps1") or "ipykernel" in sys.modules)


@contextmanager
def one_bar(progress: bool | None, count: int) -> Iterator[None]:
    """Let all the passes inside share one bar, which `begin_stage` portions out."""
    if _open_bar.get() or not shows_progress(progress, count):
        yield
        return
    from tqdm import tqdm

    layout = "npivo{desc}: {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    delay = 0 if progress else LONG_PASS_SECONDS
    with tqdm(total=1, bar_format=layout, leave=False, delay=delay, miniters=0) as drawn:
        token = _open_bar.set(_Bar(drawn, [1.0]))
        try:
            yield
        finally:
            _open_bar.reset(token)


def begin_stage(name: str, *until: float) -> None:
    """Name the work that follows, whose passes fill the bar to each of the shares `until`."""
    if bar := _open_bar.get():
        bar.goals = list(until)
        bar.drawn.set_description_str(f", {name}", refresh=False)
        bar.drawn.update(0)


@contextmanager
def progress_of_pass(progress: bool | None, count: int) -> Iterator[Show | None]:
    """Give a function to call with the share of this pass that is done, if there is a bar."""
    with one_bar(progress, count):
        bar = _open_bar.get()
        if bar is None or not bar.goals or not shows_progress(progress, count):
            yield None
            return
        drawn, start, span = bar.drawn, bar.drawn.n, bar.goals.pop(0) - bar.drawn.n
        yield lambda share: drawn.update(min(start + share * span, 1) - drawn.n)


def computed_in_view(tasks: list[Any], show: Show) -> list[Any]:
    """The results of some Dask tasks."""
    import dask
    from dask.callbacks import Callback

    client = getattr(dask.base.get_scheduler(), "__self__", None)
    if client is None:

        def after_task(key: Any, result: Any, graph: Any, state: Any, worker: Any) -> None:
            left = sum(len(state[stage]) for stage in ("ready", "waiting", "running"))
            show(1 - left / (len(state["finished"]) + left))

        with Callback(posttask=after_task):
            return list(dask.compute(*tasks))

    from distributed.diagnostics.progressbar import TextProgressBar

    class Bar(TextProgressBar):
        def _draw_bar(self, remaining: int, all: int, **others: Any) -> None:
            show(1 - remaining / max(all, 1))

        def _draw_stop(self, **others: Any) -> None:
            pass

    futures = client.compute(tasks)
    Bar(futures)
    return client.gather(futures)
