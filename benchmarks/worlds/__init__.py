"""An endless supply of random problems, each with its truths.

A seed fixes a world. Each of its traits is drawn on its own, so that a sweep can say which traits
go with a failure. The modules `iv`, `proximal` and `two_sample` each have `TRAITS`,
`traits(seed)` and `make(seed)`. Keywords overrule traits, as in `iv.make(7, rows=400_000)`.
"""

from . import iv, proximal, two_sample
from .backgrounds import FURTHER_BACKGROUNDS
from .world import World

__all__ = ["FURTHER_BACKGROUNDS", "World", "iv", "proximal", "two_sample"]
