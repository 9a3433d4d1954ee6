"""What tuning chose, so that a later fit can skip the search."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

from npivo.gp.likelihood import Likelihood, Tuned, TuningProblem

Choice = TypeVar("Choice")
Record = dict[tuple[Hashable, ...], Any]


@dataclass(frozen=True)
class Choices:
    """Each choice has a name within its part of the fit."""

    earlier: Record = field(default_factory=dict)
    made: Record = field(default_factory=dict)
    part: tuple[Hashable, ...] = ()

    def within(self, *part: Hashable) -> Choices:
        return replace(self, part=self.part + part)

    def recalled(self, name: str) -> Any:
        return self.earlier.get((*self.part, name))

    def note(self, name: str, choice: object) -> None:
        self.made[*self.part, name] = choice

    def of(self, name: str, search: Callable[[], Choice]) -> Choice:
        choice = search() if (earlier := self.recalled(name)) is None else earlier
        self.note(name, choice)
        return cast(Choice, choice)

    def tuned(self, name: str, problem: TuningProblem, search: Callable[[], Tuned]) -> Tuned:
        """Earlier kernels get this problem's own coefficients."""
        tuned = self.of(name, search)
        if self.recalled(name) is None:
            return tuned
        refitted = Likelihood(problem, list(tuned.terms)).fit()
        return replace(refitted, narrowed=tuned.narrowed, idle=tuned.idle)
