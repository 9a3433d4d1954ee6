"""One interface to data in memory and in Dask, so that checks and encoding are written once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, TypeVar

from npivo.blocks import on_this_thread
from npivo.data.table import Table, as_table, library_of
from npivo.errors import NpivoError

Item = TypeVar("Item", covariant=True)
Result = TypeVar("Result")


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

    def __len__(self) -> int:
        return self.frame.npartitions

    def apply(self, function: Callable[[Item], Result]) -> Lazy[Result]:
        return Lazy(self.frame, self.names, (*self.steps, (function, ())))

    def gather(self, function: Callable[[Item], Result]) -> list[Result]:
        import dask

        return list(dask.compute(*self.apply(function).tasks()))

    def reading(self, names: Iterable[str]) -> Lazy[Item]:
        return replace(self, names=self.names | set(names))

    def paired(
        self, values: Any, function: Callable[[Item, Any], Result], argument: str
    ) -> Lazy[Result]:
        if library_of(values) != "dask" or getattr(values, "npartitions", None) != len(self):
            raise NpivoError(
                f"With a Dask frame, {argument} must be the name of a column, or a Dask series "
                "with the same partitions."
            )
        return Lazy(self.frame, self.names, (*self.steps, (function, (values,))))

    def tasks(self) -> list[Any]:
        """A delayed item for each partition."""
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


def partitions_of(data: Any, title: str) -> tuple[Partitions[Table], list[str]]:
    """The user's frame, and the names of its columns."""
    if library_of(data) == "dask" and hasattr(data, "columns"):
        names = [str(key) for key in data.columns]
        return Lazy(data.copy(), frozenset(), ((partial(_read, title, names), ()),)), names
    table = as_table(data, title)
    return Local(table), table.names


def _read(title: str, names: list[str], partition: Any) -> Table:
    return replace(as_table(partition, title), unread=tuple(names))


def _on_one_thread(function: Callable[..., Any], *arguments: Any) -> Any:
    with on_this_thread():
        return function(*arguments)


def _run_steps(steps: list[tuple[Callable[..., Any], int]], item: Any, *series: Any) -> Any:
    for step, count in steps:
        item, series = step(item, *series[:count]), series[count:]
    return item
