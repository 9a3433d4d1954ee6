"""The method page's steps 1, 2, 4 and 6: the index, trend, embedding and instruments."""

from types import SimpleNamespace

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.special import ndtr, ndtri, softmax
from scipy.stats import rankdata

from tests.twin.blocks import (
    Splines,
    block,
    centred_kernel,
    fitted,
    inverse_chol,
    kernel,
    landmark_rows,
    modes,
    net_of,
    principal,
    projection,
    ridge,
    stack,
    standardiser,
    whitened,
    whitener,
)

INSTRUMENTS = ("z", "instruments", "in both")


def standardised(data):
    rows = {name: standardiser(column)(column) for name, column in data.items()}
    discrete = np.isin(data["x"], (0, 1)).all()
    x_unit = 1 if discrete else data["x"].std()
    rows["x"] = (data["x"] - data["x"].mean()) / x_unit
    o, z = (stack(*(rows[name] for name in rows if name[0] == first)) for first in "oz")
    n = len(z)
    controls = stack(np.ones(n), o)
    N = n - controls.shape[1]
    return SimpleNamespace(
        rows=rows, z=z, controls=controls, n=n, N=N, discrete=discrete, x_unit=x_unit
    )


def warp(x):
    """The warp and its inverse."""
    t = np.linspace(-2.7, 2.7, 19)
    quantiles = np.quantile(x, ndtr(t), method="hazen")
    return make_interp_spline(quantiles, t, k=1), make_interp_spline(t, quantiles, k=1)


def index_blocks(given, sample, prefix=""):
    rows, learners = sample.rows, given["learners"]
    blocks = [
        block("z", sample.z, given["index"][prefix + "z_amplitude"]),
        block("flat", stack(sample.controls, learners["lean"]), 1e4),
        block("surface", learners["treatment_surface"], 1e4),
    ]
    for term in given["index"]["terms"]:
        if term[prefix + "amplitude"] is not None:
            columns = kernel(term, rows)
            if term["kind"] == "in both":
                columns = kernel(term, rows, "o") * centred_kernel(term, rows, rows, "z")
            blocks.append(block(term["kind"], columns, term[prefix + "amplitude"], whitener(term)))
    return blocks


def directions(blocks, kinds):
    """The eigenvalues of the information in some blocks given the rest, and a column for each."""
    B = whitened([b for b in blocks if b.kind in kinds])
    net = net_of(B, whitened([b for b in blocks if b.kind not in kinds]))
    values, vectors = principal(B.T @ net)
    return values, net @ vectors / np.sqrt(1 + values)


def jackknife(blocks, target, v):
    """Each row's own part of the index, and the pairs."""
    values, columns = directions(blocks, INSTRUMENTS)
    values, columns = values[values > 0.02], columns[:, values > 0.02]
    D = np.linalg.svd((columns.T @ target)[:, None])[0][:, 1:]
    h = np.minimum(((columns @ D) ** 2).sum(axis=1), 0.9)
    return v * h / (1 - h), ((D.T * (values / (1 + values)) @ D) ** 2).sum()


def fit_spread(terms, sample, u, v):
    """S as a function of rows."""
    size = np.abs(v) * np.sqrt(np.pi / 2)
    m, rows = size.mean(), sample.rows | {"u": u}
    blocks = [block("spread", kernel(t, rows), t["amplitude"], whitener(t)) for t in terms]
    constant = block("flat", np.ones(sample.n), 1e4)
    (level, *theta), _ = ridge([constant, *blocks], size / m, sample.N)

    def spread(rows):
        parts = (kernel(t, rows) @ part for t, part in zip(terms, theta, strict=True))
        return m * np.maximum(sum(parts, constant.A @ level), 0.25)

    return spread


def fit_index(given, sample):
    x, lean = sample.rows["x"], given["learners"]["lean"]
    forward, unwarp = warp(x) if given["index"]["warped"] else (np.asarray, np.asarray)
    target = forward(x)
    blocks, plain = index_blocks(given, sample), index_blocks(given, sample, "plain_")
    theta, plain_theta = ridge(blocks, target, sample.N)[0], ridge(plain, target, sample.N)[0]
    u = fitted(blocks, theta)
    v, plain_v = target - u, target - fitted(plain, plain_theta)
    spread = fit_spread(given["index"]["spread"], sample, u, v)
    values, errors = directions(blocks, ("covariates", *INSTRUMENTS))
    baseline = fitted(blocks, theta, ("surface", "covariates"))
    own_part, pairs = jackknife(blocks, target, v)
    beta = plain_theta[0]
    size = np.linalg.norm(beta)
    return SimpleNamespace(
        u=u,
        v=v,
        S=spread(sample.rows | {"u": u}),
        spread=spread,
        unwarp=unwarp,
        errors=errors[:, : np.clip((values > 0.05).sum(), 1, 24)],
        baseline=baseline,
        trend=projection(stack(sample.controls, lean, baseline), u),
        from_others=u - own_part,
        pairs=pairs,
        p=sample.z @ beta - jackknife(plain, target, plain_v)[0],
        instruments_mean=size * (lean + projection(sample.controls, sample.z @ beta / size - lean)),
    )


class Factors:
    """The functions of x that f needs, and the columns of F_x as a linear map of them."""

    def __init__(self, terms, sample):
        self.sample = sample.rows
        self.terms = [{"kind": "linear"}]
        self.terms += [t for t in terms if t["kind"] in ("splines", "slope", "interaction")]
        self.functions = {"x": stack}
        for term in self.terms:
            if term["kind"] == "splines":
                self.functions["splines"] = Splines(self.sample["x"], round(17 * sample.N**0.04))
            if term["kind"] == "interaction":
                in_x = {"columns": ["x"], "lengthscales": term["lengthscales"][:1]}
                in_x["landmarks"] = term["factor_landmarks"]
                curved, turn = modes(in_x, self.sample, curved=True)
                self.functions["modes"] = lambda x, curved=curved: curved({"x": x})
                self.loadings = (kernel(in_x, landmark_rows(term)) @ turn).T

    def __call__(self, x):
        return {name: function(x) for name, function in self.functions.items()}

    def columns(self, term, factors, rows):
        if term["kind"] == "linear":
            return factors["x"]
        if term["kind"] == "splines":
            return factors["splines"]
        in_x = factors["x"] if term["kind"] == "slope" else factors["modes"] @ self.loadings
        return in_x * centred_kernel(term, rows, self.sample, "o")

    def F_x(self, factors, rows):
        return np.hstack([self.columns(term, factors, rows) for term in self.terms])


class Regressors:
    def __init__(self, summary_kernel, sample, index):
        self.scale, self.mean_log_S = standardiser(index.u), np.log(index.S).mean()
        self.splines = Splines(self.scale(index.u), 3 if sample.discrete else 20)
        self.modes = modes(summary_kernel, self.summaries(index.u, index.S))[0]

    def summaries(self, u, S):
        return {"u": self.scale(u), "log S": (np.log(S) - self.mean_log_S) / 0.5}

    def in_u(self, u):
        return stack(self.scale(u), self.splines(self.scale(u)))

    def __call__(self, u, S):
        return stack(np.ones(len(u)), self.in_u(u), self.modes(self.summaries(u, S)))


def drawn_deviations(ratio):
    """Sixteen draws of epsilon for each row."""
    n, epsilon = len(ratio), ratio - ratio.mean()
    sigma, r = epsilon.std(), (rankdata(epsilon) - 0.5) / n
    A = ((ndtr(epsilon / sigma) - r) ** 2 / (r * (1 - r))).sum()
    epsilon += min(1, 0.75 / A) * (sigma * ndtri(r) - epsilon)
    U = np.random.default_rng(0).random((16, n))
    return np.quantile(epsilon, (np.arange(16)[:, None] + U) / 16, method="inverted_cdf")


def correction(R, e):
    """What the rows add to the start's coefficients, for one output."""
    T1 = inverse_chol((R.T @ R + np.eye(R.shape[1])) / len(R))
    R_tilde = R @ T1
    G = R_tilde.T @ R_tilde
    T2 = inverse_chol(G + T1.T @ T1)
    c = T2.T @ R_tilde.T @ e
    V = (R_tilde**2).T @ e**2 / np.diag(G)
    a = np.append(0, np.geomspace(3, 3e6, 10))
    t = a[:, None] * np.median(V) / (np.diag(T1) ** 2 * V)
    evidence = 0.5 * (t / (1 + t) * c**2 / V - np.log1p(t)).sum(axis=1)
    kappa = softmax(evidence + np.log(np.where(a > 0, 0.01, 0.9))) @ (t / (1 + t))
    return T1 @ T2 @ (kappa * c)


def embed(given, sample, index, factors, regressors):
    """Each group of outputs' coefficients B, and its surprises."""
    u, S = index.u, index.S
    terms = enumerate(given["stage_two"]["blocks"])
    controls = {
        i: modes(term, {"v/S": index.v / S})[0] for i, term in terms if term["kind"] == "control"
    }

    def outputs(x, v):
        return factors(x) | {i: at({"v/S": v / S}) for i, at in controls.items()} | {"v": stack(v)}

    R, observed = regressors(u, S), outputs(sample.rows["x"], index.v)
    draws = [outputs(index.unwarp(u + v), v) for v in S * drawn_deviations(index.v / S)]
    start = np.linalg.solve(R.T @ R + 0.05 * np.eye(R.shape[1]), R.T)
    B = {name: start @ np.mean([draw[name] for draw in draws], axis=0) for name in observed}
    B["v"][:] = 0
    if not given["index"]["warped"]:
        B["x"][:] = 0
        B["x"][:2, 0] = u.mean(), u.std()
    for name, values in observed.items():
        B[name] += stack(*(correction(R, e) for e in (values - R @ B[name]).T))
    return B, {name: values - R @ B[name] for name, values in observed.items()}


def centred_regressors(sample, index, regressors):
    rows, u, trend = sample.rows, index.from_others, index.trend
    R = regressors(u, index.spread(rows | {"u": u}))
    at_trend = rows | {name: np.zeros(sample.n) for name in rows if name[0] == "z"} | {"u": trend}
    law = stack(
        np.ones(sample.n),
        regressors.in_u(trend),
        regressors.summaries(trend, index.spread(at_trend))["log S"],
        index.instruments_mean / index.u.std(),
    )
    # The index's splines are collinear at the trend, which spans only some of their knots.
    guard = 1e-9 * sample.n * np.eye(law.shape[1])
    return R - law @ np.linalg.solve(law.T @ law + guard, law.T @ R)
