"""One interface to data in memory and in Dask, so that checks and encoding are written once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Generic, TypeVar

import pandas as pd

from npivo.blocks import on_this_thread, single_threaded_blas
from npivo.errors import NpivoError
from npivo.rows.progress import Show, computed_in_view

Item = TypeVar("Item", covariant=True)
Result = TypeVar("Result")

FAN_IN = 8


class Partitions(ABC, Generic[Item]):
    """One item for each partition of the data."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def apply(self, function: Callable[[Item], Result]) -> Partitions[Result]: ...

    @abstractmethod
    def gather(self, function: Callable[[Item], Result]) -> list[Result]:
        """The function's results, which must be small, in order."""

    @abstractmethod
    def numbered(self, function: Callable[[Item, int], Result]) -> Partitions[Result]:
        """Apply a function of each item and the number of its partition."""

    @abstractmethod
    def reading(self, names: Iterable[str]) -> Partitions[Item]:
        """The same, with these columns of the user's frame at hand too."""

    @abstractmethod
    def paired(
        self, values: Any, function: Callable[[Item, Any], Result], argument: str
    ) -> Partitions[Result]:
        """Apply a function of each item and its share of `values`."""


@dataclass(frozen=True)
class Local(Partitions[Item]):
    """A single partition, in memory."""

    item: Item

    def __len__(self) -> int:
        return 1

    def apply(self, function: Callable[[Item], Result]) -> Partitions[Result]:
        return Local(function(self.item))

    def gather(self, function: Callable[[Item], Result]) -> list[Result]:
        return [function(self.item)]

    def numbered(self, function: Callable[[Item, int], Result]) -> Partitions[Result]:
        return Local(function(self.item, 0))

    def reading(self, names: Iterable[str]) -> Partitions[Item]:
        return self

    def paired(
        self, values: Any, function: Callable[[Item, Any], Result], argument: str
    ) -> Partitions[Result]:
        return Local(function(self.item, values))


@dataclass(frozen=True)
class Lazy(Partitions[Item]):
    """The partitions of a Dask frame. Each pass reads them again and takes them through `steps`."""

    frame: Any
    names: frozenset[str]
    steps: tuple[tuple[Callable[..., Any], tuple[Any, ...]], ...]  # a function and its Dask series
    empty: frozenset[int] = frozenset()  # the partitions that no pass visits

    def __len__(self) -> int:
        return self.frame.npartitions

    def apply(self, function: Callable[[Item], Result]) -> Lazy[Result]:
        return self._then(function)

    def gather(self, function: Callable[[Item], Result]) -> list[Result]:
        import dask

        return list(dask.compute(*self.apply(function).tasks()))

    def numbered(self, function: Callable[[Item, int], Result]) -> Lazy[Result]:
        import dask.dataframe as dd

        numbers = dd.from_pandas(pd.Series(range(len(self))), chunksize=1)
        return self._then(partial(_with_number, function), numbers)

    def reading(self, names: Iterable[str]) -> Lazy[Item]:
        return replace(self, names=self.names | set(names))

    def paired(
        self, values: Any, function: Callable[[Item, Any], Result], argument: str
    ) -> Lazy[Result]:
        if getattr(values, "npartitions", None) != self.frame.npartitions:
            raise NpivoError(
                f"With a Dask frame, {argument} must be the name of a column, or a Dask series "
                "with the same partitions."
            )
        return self._then(function, values)

    def tasks(self) -> list[Any]:
        """A delayed item for each partition that has rows."""
        return [each for number, each in enumerate(self._tasks()) if number not in self.empty]

    def _then(self, function: Callable[..., Result], *series: Any) -> Lazy[Result]:
        return Lazy(self.frame, self.names, (*self.steps, (function, series)), self.empty)

    def _tasks(self) -> list[Any]:
        series = [each for _, paired in self.steps for each in paired]
        run = task(partial(_run_steps, [(step, len(paired)) for step, paired in self.steps]))
        # Optimised apart, a frame and its series would each run their own merge or shuffle, and
        # get their rows in different orders. So they come from one frame, or from one graph.
        if all(map(self._is_column, series)):
            wanted = self.names | {str(each.name) for each in series}
            # Full optimisation would merge small files, and differently for each choice of columns.
            parts = _delayed(self._columns(wanted).simplify())
            return [run(part, *(part[each.name] for each in series)) for part in parts]
        delayed = map(_delayed, [self._columns(self.names), *series])
        return [run(*parts) for parts in zip(*delayed, strict=True)]

    def _columns(self, names: frozenset[str]) -> Any:
        return self.frame[[key for key in self.frame.columns if str(key) in names]]

    def _is_column(self, series: Any) -> bool:
        name = series.name if series.ndim == 1 else None
        return name in self.frame.columns and series._name == self.frame[name]._name


def _delayed(collection: Any) -> list[Any]:
    return list(collection.to_delayed(optimize_graph=False))


def task(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function as a Dask task that starts no threads of its own."""
    import dask

    # A node of its own: what the function holds then reaches a worker once, not with every task.
    shared = dask.delayed(function, pure=False, traverse=False)
    return partial(dask.delayed(_on_one_thread, pure=False), shared)


def joined(tasks: list[Any], join: Callable[[Any, Any], Any], show: Show | None) -> Any:
    """Join neighbours on the workers, in a tree that the partitions alone determine."""
    join_all = task(partial(_join_all, join))
    while len(tasks) > 1:
        tasks = [join_all(*tasks[k : k + FAN_IN]) for k in range(0, len(tasks), FAN_IN)]
    return computed_in_view(tasks, show)[0] if show else tasks[0].compute()


def lazy_series(series: Lazy[pd.Series], name: str) -> Any:
    import dask.dataframe as dd

    meta = pd.Series([], series.frame._meta.index, float, name)
    tasks, frame = series.tasks(), series.frame
    known = frame.known_divisions and len(tasks) == frame.npartitions
    return dd.from_delayed(tasks, meta=meta, divisions=frame.divisions if known else None)


def _join_all(join: Callable[[Any, Any], Any], *parts: Any) -> Any:
    with single_threaded_blas():
        present = [part for part in parts if part is not None]
        return reduce(join, present) if present else None


def _with_number(function: Callable[[Any, int], Result], item: Any, number: pd.Series) -> Result:
    return function(item, int(number.iloc[0]))


def _on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    with on_this_thread():
        return function(*arguments)


def _run_steps(steps: list[tuple[Callable[..., Any], int]], item: Any, *series: Any) -> Any:
    for step, count in steps:
        item, series = step(item, *series[:count]), series[count:]
    return item
