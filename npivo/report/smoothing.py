"""The measured smoothing of T, in the user's units: a table, a few lines of text and a plot."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from npivo.arrays import Floats
from npivo.data.options import choose
from npivo.diagnostics.smoothing import Spectrum, fit_power_law, measure_smoothing
from npivo.errors import NpivoError
from npivo.inference.analysis import Analysis
from npivo.inference.intervals import critical_value
from npivo.inference.questions import by_name
from npivo.report.chart import COLOURS, GREY, Axis, Chart, Layer, percent, table
from npivo.report.drawing import draw
from npivo.report.wording import Wording
from npivo.schema import Variable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ALPHA = 0.05
_POOR_FIT = 4.0  # chi-squared a degree of freedom


@dataclass(frozen=True, eq=False, repr=False)
class Smoothing:
    """The norm that T, the mean given the instruments and covariates, keeps of unit waves.

    T is a projection on splines of the instruments and of the first stage, so it may miss some of
    what rich interactions would keep. The noise that the projection fits is taken off.

    Attributes
    ----------
    frame : DataFrame
        A row for each `variable` and number of `cycles` over its range (or over five interquartile
        ranges, if that is less): the `wavelength`, the `norm` that is kept, its `std_error`, the
        95% limits `conf_low` and `conf_high`, and `from_instruments`, the norm of the part that
        the covariates alone do not keep.
    treatment, covariate : str
        What the waves run along. `covariate` is None where none is continuous.
    exponent, exponent_se : float
        The norm falls as ``cycles ** -exponent`` along the treatment: the theory's d_x times eta.
        It is NaN where fewer than two waves stand clear of the noise.
    covariate_exponent, covariate_exponent_se : float
        The same along the covariate, which T leaves alone: near 0, as a check of the measure.
    resolution : float
        The finest detail of f that these data resolve: the shortest wavelength, in the treatment's
        units, down to which every wave has a strong first stage and the instruments have
        values enough to tell the waves apart. Infinite if there is no such wave.
    power_law : bool
        Whether one exponent describes the waves. Normal noise in the first stage, for one, smooths
        more than any power does, and the exponent is then only an average over the slow waves.

    Examples
    --------
    >>> import npivo
    >>> data, _ = npivo.datasets.simulate_circle(5000, eta=1)
    >>> measured = npivo.KernelIV.from_formula("y ~ o1 + [x1 ~ z1]", data).fit().smoothing()
    >>> round(measured.exponent), round(measured.covariate_exponent)
    (1, 0)
    """

    frame: pd.DataFrame
    treatment: str
    covariate: str | None
    exponent: float
    exponent_se: float
    covariate_exponent: float
    covariate_exponent_se: float
    resolution: float
    power_law: bool

    def __repr__(self) -> str:
        lines = ["Norm that the mean given the instruments and covariates keeps of a unit wave"]
        waves = self._along(self.treatment)
        digits = {"wavelength": "{:.3g}".format}
        lines.append(waves.to_string(index=False, formatters=digits, float_format="{:.3f}".format))
        lines.append(_exponent_line(self.treatment, self.exponent, self.exponent_se))
        if not self.power_law and math.isfinite(self.exponent):
            lines[-1] += ", on average: the decay is not a power law"
        if self.covariate is not None:
            figures = self.covariate_exponent, self.covariate_exponent_se
            least = self._along(self.covariate)["norm"].min()
            lines.append(f"{_exponent_line(self.covariate, *figures)}; least norm {least:.3f}")
        detail = f"a wavelength of {self.resolution:.3g}"
        if math.isinf(self.resolution):
            detail = "not even the slowest wave"
        elif self.resolution == waves["wavelength"].min():
            detail += " or less"
        return "\n".join([*lines, f"Finest detail resolved in {self.treatment}: {detail}"])

    def plot(self, *, ax: Axes | None = None) -> Axes:
        """Draw the norms against frequency on logarithmic axes, and return the axes.

        A wave whose interval reaches zero is drawn as its upper limit.
        """
        return draw(self._chart(), ax)

    def _chart(self) -> Chart:
        layers = self._wave_layers(self.treatment, COLOURS[0])
        if self.covariate is not None:
            layers += self._wave_layers(self.covariate, COLOURS[1])
        waves = self._along(self.treatment)
        if math.isfinite(self.exponent):
            seen = waves[waves["conf_low"].gt(0).cummin()]
            decay = seen["cycles"].to_numpy(float) ** -self.exponent
            weights = (seen["norm"] / seen["std_error"].clip(1e-9)) ** 2
            line = decay * np.exp(np.average(np.log(seen["norm"] / decay), weights=weights))
            label = f"Exponent {self.exponent:.2f} ({self.exponent_se:.2f})"
            layers.append(Layer("line", table(x=seen["cycles"], y=line), label))
        if math.isfinite(self.resolution):
            finest = waves["wavelength"].iloc[0] / self.resolution
            label = f"Resolved down to a wavelength of {self.resolution:.3g}"
            layers.append(Layer("vertical", table(x=finest), label, GREY, dashes="dotted"))
        ticks = tuple(tick for tick in self.frame["cycles"].unique() if tick < 6 or tick % 2 == 0)
        cycles = Axis("Cycles over the range", "log", ticks, tuple(map(str, ticks)))
        return Chart(cycles, Axis("Norm kept", "log"), tuple(layers))

    def _wave_layers(self, name: str, colour: str) -> list[Layer]:
        waves, layer = self._along(name), partial(Layer, colour=colour, group=name)
        seen, lost = waves[waves["conf_low"] > 0], waves[waves["conf_low"] <= 0]
        label = f"Waves in {Wording().name(name)}"
        layers = [layer("points", table(x=seen["cycles"], y=seen["norm"]), label)]
        if len(seen):
            rows = table(x=seen["cycles"], low=seen["conf_low"], high=seen["conf_high"])
            label = f"{percent(_ALPHA)} interval"
            layers.append(layer("intervals", rows, label, in_legend=False, width=1.5))
        if len(lost):
            rows = table(x=lost["cycles"], y=lost["conf_high"])
            label = f"Lost in noise: {percent(_ALPHA)} upper limit"
            layers.append(layer("points", rows, label, symbol="down"))
        return layers

    def _along(self, name: str) -> pd.DataFrame:
        return self.frame[self.frame["variable"] == name]


def _exponent_line(name: str, exponent: float, error: float) -> str:
    if math.isnan(exponent):
        return f"Exponent along {name}: not measured, as fewer than two waves are clear of noise"
    return f"Exponent along {name}: {round(exponent, 2) + 0.0:.2f} ({error:.2f})"


def smoothing(analysis: Analysis, treatment: str | None, covariate: str | None) -> Smoothing:
    analysis.require_one_sample("smoothing()")
    schema = analysis.schema
    kind = "outcome proxies" if analysis.schema.proximal else "treatments"
    x, o = _continuous(treatment, schema.x, kind), _continuous(covariate, schema.o, "covariates")
    if x is None:
        names = ", ".join(repr(each.name) for each in schema.x)
        raise NpivoError(f"smoothing() needs waves, and none of the {kind} is continuous: {names}.")
    analysis = analysis.live
    spectra = measure_smoothing(
        schema, analysis.rows, analysis.tuned, analysis.identification.values, x, o
    )
    frame = _table(x, spectra.treatment, analysis.df)
    frame["from_instruments"] = _root(spectra.beyond_covariates.squares)
    resolution = frame["wavelength"].iloc[spectra.resolved - 1] if spectra.resolved else math.inf
    along_x, along_o = fit_power_law(spectra.treatment), (math.nan, math.nan)
    if o and spectra.covariate:
        frame = pd.concat([frame, _table(o, spectra.covariate, analysis.df)], ignore_index=True)
        law = fit_power_law(spectra.covariate)
        along_o = law.exponent, law.error
    return Smoothing(
        frame,
        x.name,
        o.name if o else None,
        along_x.exponent,
        along_x.error,
        *along_o,
        float(resolution),
        along_x.misfit < _POOR_FIT,
    )


def _continuous(name: str | None, variables: tuple[Variable, ...], kind: str) -> Variable | None:
    choices = by_name(each for each in variables if each.kind == "continuous")
    if name is None:
        return next(iter(choices.values()), None)
    return choose(name, choices, f"continuous {kind}")


def _table(variable: Variable, spectrum: Spectrum, df: float) -> pd.DataFrame:
    squares, errors = spectrum.squares.clip(0), spectrum.errors
    cycles, margin = np.arange(1, len(squares) + 1), critical_value(_ALPHA, df) * errors
    columns = {
        "variable": variable.name,
        "cycles": cycles,
        "wavelength": spectrum.span * variable.scale / cycles,
        "norm": _root(squares),
        # The delta method, by a difference that stays finite at zero.
        "std_error": (_root(squares + errors) - _root(squares - errors)) / 2,
        "conf_low": _root(squares - margin),
        "conf_high": _root(squares + margin),
    }
    return pd.DataFrame(columns)


def _root(squares: Floats) -> Floats:
    return np.sqrt(squares.clip(0, 1))
