"""The errors and warnings that npivo raises."""

from npivo.spelling import Spelling, spell


class Worded(Exception):
    """It reads as Python's message, and keeps its parts so that R can have its own."""

    def __init__(self, *parts: str | Spelling) -> None:
        super().__init__(spell(parts, "python"))
        self.parts = parts


class NpivoError(Worded, ValueError):
    """The data or a setting cannot be used; the message names the column and the cause."""


class NeedsLinearControlsError(NpivoError):
    """The covariates' `terms` must move into `linear()`. R writes that formula in its own form."""

    def __init__(self, *parts: str | Spelling, terms: tuple[str, ...] = ()) -> None:
        super().__init__(*parts)
        self.terms = terms


class NpivoWarning(Worded, UserWarning):
    """The result stands, with a limit that the user should know of."""


class WeakInstrumentWarning(NpivoWarning):
    """The instruments move the treatment too little for the usual intervals to be trusted."""
