"""Terms and levels as a reader should see them, on an axis or in a table."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from npivo.errors import NpivoError
from npivo.schema import Variable, level_label
from npivo.spelling import Spelling

_CALL = re.compile(r"[\w.]+\(.*\)")
_WRAPPED = re.compile(
    r"I\(((?:[^()]|\([^()]*\))*)\)|(?:C|factor|as\.factor)\((`[^`]*`|[\w.]+)(?:,.*)?\)"
)
# A quoted column, or a name, with the parenthesis that would make it a function's.
_WORD = re.compile(r"`([^`]*)`|([^\W\d][\w.]*)(\(?)")


@dataclass(frozen=True)
class Wording:
    """`labels` are by column or term. `level_labels` are by term, and then by level."""

    labels: Mapping[str, str] = field(default_factory=dict)
    level_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @classmethod
    def of(cls, labels: object) -> Wording:
        if labels is None:
            return cls()
        if not isinstance(labels, Mapping) or not all(isinstance(v, str) for v in labels.values()):
            example = Spelling('{"educ": "Years of schooling"}', 'c(educ = "Years of schooling")')
            raise NpivoError("labels must give text for some columns, as in ", example, ".")
        return cls(labels)

    def name(self, term: str) -> str:
        """`np.log(price)` reads log(price), and `C(region)` reads region."""
        if term in self.labels or not _CALL.fullmatch(term):
            return self.labels.get(term, term)
        if wrapped := _WRAPPED.fullmatch(term):
            term = wrapped[1] or wrapped[2] or term
        return _WORD.sub(self._word, term)

    def level(self, term: str, level: object) -> str:
        text = level_label(level)
        return self.level_labels.get(term, {}).get(text, text)

    def setting(self, term: str, level: object) -> str:
        return f"{self.name(term)} = {self.level(term, level)}"

    def effects(self, variable: Variable) -> dict[str, str]:
        """For each of its `effect_names`. A contrast names its levels, unless they are 0 and 1."""
        name = self.name(variable.name)
        indicator = variable.levels == (0, 1) and variable.name not in self.level_labels
        if variable.kind == "continuous" or indicator:
            return dict.fromkeys(variable.effect_names, name)
        first, *others = (self.level(variable.name, each) for each in variable.levels)
        contrasts = (f"{name} ({each} against {first})" for each in others)
        return dict(zip(variable.effect_names, contrasts, strict=True))

    def _word(self, match: re.Match[str]) -> str:
        if match[3]:
            return match[0].removeprefix("np.").removeprefix("numpy.")
        column = match[1] or match[2] or ""
        return self.labels.get(column, column)
