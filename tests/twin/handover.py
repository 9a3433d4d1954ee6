"""What tuning and the learners chose in a fit, as plain data, and what the fit then computed.

Columns are named "x", "o0", "o1", ..., "z0", ..., "u", "v" and "v/S". Lengthscales and landmarks
are in standardised units. The rows come in the sample's order.
"""

import warnings
from copy import copy

import numpy as np
import pandas as pd
import pytest

import npivo
from npivo.default import index, stage_two, steps
from npivo.default.location import CentredInteraction, locate
from npivo.instrumental import names
from npivo.instrumental.curve_errors import confront
from npivo.nuisance import leaks

ROWS = 700
LEAK = 0.02  # the forest finds none in so few rows, and its terms in the variance must count
BLOCKS = {
    names.COVARIATES: "covariates",
    names.TREATMENT: "splines",
    names.SLOPE: "slope",
    names.INTERACTION: "interaction",
    names.CONTROL: "control",
    names.VARYING_CONTROL: "varying control",
}


def draw(treatment, instruments, strength):
    rng = np.random.default_rng(1)
    o0, o1, u, v, e = rng.normal(size=(5, ROWS))
    z = rng.normal(size=(instruments, ROWS)) + 0.6 * np.sin(2 * o0)
    pull = z.sum(axis=0) / np.sqrt(instruments) + 0.6 * np.sin(2 * z[0]) + 0.5 * z[0] * np.tanh(o1)
    if treatment == "two humps":
        u = np.sign(u) + u / 4
    rule = 1.5 * ((o1 > 0.5) & (o0 < 0.3))
    x = strength * pull + 0.5 * np.abs(o0) + (0.6 * u + 0.4 * v) * np.exp(0.35 * o1)
    y = np.sin(1.5 * x) * (1 + 0.6 * o1) + 0.5 * x + np.cos(2 * o0) + rule + 0.7 * u + 0.3 * e
    if treatment == "binary":
        x = 1.0 * (x > 0.4)
        y = x * (1 + 0.6 * o1) + np.cos(2 * o0) + 0.7 * u + 0.3 * e
    columns = {f"z{at}": each for at, each in enumerate(z)}
    x = np.exp(x / 2) if treatment == "skewed" else x
    return pd.DataFrame({"y": y, "x": x, "o0": o0, "o1": o1, **columns})


# The arguments of `draw`, then `pilot`.
CASES = {
    "three instruments": ("plain", 3, 1.0, True),
    "no pilot": ("two humps", 2, 1.0, False),
    "weak instruments": ("plain", 8, 0.22, True),
    "skewed treatment": ("skewed", 1, 1.0, True),
    "binary treatment": ("binary", 4, 1.0, True),
}


def handover(case):
    """What the twin is given, and the fit's own answers."""
    *world, pilot = CASES[case]
    data, calls, treatment = draw(*world), {}, world[0]
    formula = f"y ~ o0 + o1 + [x ~ {' + '.join(data.columns[4:])}]"
    with pytest.MonkeyPatch.context() as patch:
        for module, name in (index, "_located"), (stage_two, "retuned"), (steps, "solve_stage_two"):
            patch.setattr(module, name, _recorded(getattr(module, name), calls, name))
        patch.setattr(leaks, "_leaks", lambda *_: np.array([LEAK]))
        with warnings.catch_warnings(action="ignore", category=npivo.NpivoWarning):
            results = npivo.KernelIV.from_formula(formula, data).fit(pilot=pilot)
            results.summary()
    (space, regression), _ = calls["_located"]
    (design, terms, _, _, noise, _), posterior = calls["solve_stage_two"]
    sample, system = space.sample, results._analysis.fit.system
    data = data.iloc[np.argsort(data["y"].to_numpy())[np.argsort(np.argsort(sample.y))]]
    labels = np.array([*data.columns[1:], "u", "v", "v/S"])
    doses = [0.0, 1.0] if treatment == "binary" else data["x"].quantile([0.05, 0.3, 0.6, 0.95])
    points = data.head(4).assign(x=np.resize(doses, 4))
    points.iloc[-1, 1] = 1.0 if treatment == "binary" else data["x"].max() + 0.1 * data["x"].std()
    given = {
        "data": {name: column.to_numpy() for name, column in data.items()},
        "pilot": pilot,
        "doses": np.array(doses),
        "point_doses": points["x"].to_numpy(),
        "index": _index(space, regression, design.locations[0], labels),
        "stage_two": _stage_two(design, terms, calls["retuned"][1], labels) | {"noise": noise},
        "learners": _learners(design, system, space.layout.points(sample)),
    }
    public = {
        "effect": np.r_[results.params, results.bse],
        "interval": results.conf_int().to_numpy()[0],
        "dose_response": results.dose_response(at=np.array(doses)).summary_frame().to_numpy().T[:2],
        "points": results.get_prediction(points).summary_frame().to_numpy().T[:2],
    }
    return given, public | _stages(design, posterior, system, sample)


def _recorded(function, calls, name):
    def call(*arguments):
        calls[name] = arguments, function(*arguments)
        return copy(calls[name][1])

    return call


def _kernel(bumps, labels):
    found = {"lengthscales": bumps.lengthscales, "landmarks": bumps.landmarks}
    return {"columns": labels[bumps.columns].tolist()} | found


def _index(space, regression, location, labels):
    columns = regression.columns
    z, *blocks = columns.spans(space.control_width)[2:]
    full, plain = (
        {prior.columns[0]: prior.amplitude for prior in each.priors}
        for each in (regression, regression.plain())
    )
    terms = [
        _kernel(term.bumps, labels)
        | {"kind": "in both" if isinstance(term, CentredInteraction) else term.name}
        | {"amplitude": full[span.start], "plain_amplitude": plain.get(span.start)}
        for term, span in zip(columns.terms, blocks, strict=True)
    ]
    spread = [_kernel(t.bumps, labels) | {"amplitude": t.amplitude} for t in location.spread.terms]
    amplitudes = {"z_amplitude": full[z.start], "plain_z_amplitude": plain[z.start]}
    return {"warped": bool(location.warp), "terms": terms, "spread": spread} | amplitudes


def _stage_two(design, terms, priors, labels):
    parts, features = design.parts, design.features
    by_start = {prior.columns[0]: prior.amplitude for prior in priors if len(prior.columns)}
    blocks, apart = [], parts.mirror.start - parts.endogenous.start
    for name, kind in BLOCKS.items():
        own = [prior for prior in priors if prior.name == name]
        for term, prior in zip((term for term in terms if term.name == name), own, strict=True):
            block = {"kind": kind, "pilot_amplitude": term.amplitude, "amplitude": prior.amplitude}
            block |= {} if kind == "splines" else _kernel(term.bumps, labels)
            if kind in ("splines", "slope", "interaction"):
                block["mirror_amplitude"] = by_start[prior.columns[0] + apart]
            if kind == "interaction":
                block["factor_landmarks"] = features.interacting[0].bumps.landmarks
            blocks.append(block)
    by_name = {prior.name: prior.amplitude for prior in priors}
    return {
        "blocks": blocks,
        "summary_kernel": _kernel(design.embedding.joint.bumps, np.array(["u", "log S"])),
        "lean_amplitude": by_name[names.LEANS],
        "trend_splines_amplitude": by_name[names.TREND_SPLINES],
        "linear_mirror_amplitude": by_start[parts.mirror.start],
    }


def _learners(design, system, points):
    columns = design.locations[0].columns
    return {
        "lean": columns.lean(points),
        "treatment_surface": columns.surface(points),
        "outcome_surface": design.features.learnt[-1](points),
        "k0": system.learnt_freedom,
        "d1": system.unlearnt[0],
        "d2": system.unlearnt[1],
        "leak": float(np.ravel(system.leaks)[0]),
    }


def _stages(design, posterior, system, sample):
    """At each row, in standardised units."""
    layout, parts, columns = design.features.layout, system.parts, system.columns(sample)
    points, scales, _ = locate(layout, design.locations, sample)
    own = confront(system, posterior.coefficients[design.parts.curve], 0.0).coefficients
    return {
        "index": points[:, layout.index[0]],
        "spread": scales[:, 0],
        "surprise": columns[:, parts.deviations.start],
        "plain_instrument": columns[:, parts.plain.start],
        "instrument": columns[:, parts.shifts.start],
        "stage_two_curve": columns[:, parts.curve] @ posterior.coefficients[design.parts.curve],
        "own_curve": columns[:, parts.curve] @ own,
    }
