"""The method page's step 7 and "Inference": the curve, averages, curves and weak instruments."""

from types import SimpleNamespace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtri

from tests.twin.blocks import gaussian, kernel, matern, root, stack, whitener
from tests.twin.stage_one import (
    Factors,
    Regressors,
    centred_regressors,
    embed,
    fit_index,
    standardised,
)
from tests.twin.stage_two import stage_two


def two_stage(F, Q, L):
    """2SLS under the prior LL'."""

    def posterior(information):
        return L @ np.linalg.solve(np.eye(L.shape[1]) + information, L.T)

    W = posterior((Q @ L).T @ (Q @ L))
    P = Q @ W @ Q.T
    H = posterior((F @ L).T @ P @ (F @ L))
    Gamma = H @ F.T @ P
    return SimpleNamespace(W=W, P=P, H=H, Gamma=Gamma, freedom=np.trace(Gamma @ F))


def sandwich(a, b, k):
    return (a - a.mean(axis=0)).T @ (b - b.mean(axis=0)) * len(a) / (len(a) - k)


def fit_curve(stage, factors, Q_x, y, p, leak):
    blocks = stage.F_o + stage.F_x
    F, F_o = (np.hstack([b.A for b in group]) for group in (blocks, stage.F_o))
    Q, split = stack(F_o, Q_x), F_o.shape[1]
    kinds = np.concatenate([[b.kind] * b.A.shape[1] for b in blocks])
    sigma2 = max(np.mean((y - F @ stage.theta) ** 2), stage.noise)
    L = block_diag(*(b.L for b in blocks)) * np.sqrt(stage.noise / sigma2)
    loose, bends = np.isin(kinds, ("lean", "trend")), kinds == "splines"
    L[loose, loose] = sigma2**-0.5
    if bends.any():

        def squared_coefficients(instruments, Sigma):
            L[np.ix_(bends, bends)] = root(Sigma / sigma2)
            return np.diag((two_stage(F, instruments, L).Gamma @ y)[bends] ** 2)

        shape = factors.functions["splines"].shape
        Sigma = 0.002 * (shape(matern, 1) + shape(gaussian, 2.2))
        Sigma += 0.4 * squared_coefficients(F, 0.1 * shape(matern, 1))
        Sigma += 0.4 * squared_coefficients(Q, Sigma)
        L[np.ix_(bends, bends)] = root(Sigma / sigma2)
    fit, Gamma_o = two_stage(F, Q, L), two_stage(F_o, F_o, L[:split, :split]).Gamma
    M, F_x = np.eye(len(y)) - F_o @ Gamma_o, F[:, split:]
    delta_x = (stage.theta - fit.Gamma @ y)[split:]
    delta = np.append(-Gamma_o @ F_x @ delta_x, delta_x)
    bias, leaked = (np.eye(len(L)) - fit.Gamma @ F) @ L, leak * fit.Gamma @ M @ p
    Omega = sigma2 * bias @ bias.T + np.outer(leaked, leaked)
    V0 = sigma2 * fit.Gamma @ fit.Gamma.T + Omega
    A = (M @ F_x).T @ (M @ F_x)
    r = delta_x @ A @ delta_x / np.trace(A @ V0[split:, split:])
    theta = stage.theta - delta + 0.7 * delta / (1 + (r / 16) ** 2)
    return SimpleNamespace(
        F=F,
        F_o=F_o,
        Q=Q,
        L=L,
        M=M,
        kinds=kinds,
        sigma2=sigma2,
        fit=fit,
        delta=delta,
        Omega=Omega,
        V0=V0,
        theta=theta,
        residual=y - F @ theta,
    )


def average(gradients, curve, factors, index, x_surprise, learners):
    """The debiased mean over rows of gradients times theta, its variance V, and C and D."""
    F, Q, kinds, sigma2 = curve.F, curve.Q, curve.kinds, curve.sigma2
    n, split = curve.F_o.shape
    slopes = [whitener(term) for term in factors.terms if term["kind"] == "slope"]
    L_u = np.eye(len(kinds))[:, kinds == "slope"] @ block_diag(*slopes)
    L_u *= np.sqrt(2 / (np.mean(F[:, split] ** 2) * len(slopes)))
    in_linear = np.arange(len(kinds)) <= split
    fit = two_stage(F, Q, stack(curve.L, L_u))
    linear = two_stage(F, Q, curve.L[:, in_linear])
    m, g = gradients @ curve.theta, gradients.mean(axis=0)
    alpha, gHg = n * fit.Gamma.T @ g, g @ fit.H @ g
    b = g - alpha @ F / n
    e = curve.residual - F @ (linear.Gamma @ curve.residual)
    moved = F @ (in_linear * (fit.H @ g) / gHg)
    nu = moved - fit.P @ moved
    J = (fit.H @ F.T @ Q @ fit.W - linear.H @ F.T @ Q @ linear.W)[split:, split:]
    lost = np.mean(alpha * e * (F[:, split:] @ J * Q[:, split:]).sum(axis=1))
    kappa = (np.trace(fit.P) - np.trace(fit.Gamma @ fit.P @ F)) * gHg
    stretch = 1 / max(1 - kappa * np.mean(nu**2), 0.05)
    excess = stretch * kappa * np.mean(e * nu)
    estimate = m.mean() + np.mean(alpha * curve.residual) + lost - excess

    q, scores = Q[:, split], stack(m + stretch * alpha * e, stretch * alpha * nu)
    j = stretch * (q @ alpha) / (q @ q) * (x_surprise @ stack(e, nu) / n) / n
    noise = sandwich(scores, scores, fit.freedom + learners["k0"]) / n**2
    (V, C), (_, D) = noise + index.pairs * np.outer(j, j)
    V += b @ curve.V0 @ b + 0.49 * (b @ curve.delta) ** 2 + sigma2 * ((b @ L_u) ** 2).sum()
    V += lost**2 + (excess / 2) ** 2
    V += 1.5 * learners["d1"] * learners["d2"] * sigma2 * np.mean((curve.M @ alpha) ** 2) / n**2
    V += (learners["leak"] * np.mean(alpha * (curve.M @ index.p))) ** 2
    return estimate, V, C, D


def interval(estimate, V, C, D):
    """For a first stage that is itself significant, so that both limits are finite."""
    c = ndtri(0.975)
    if 1 / D >= 104.7:
        return estimate + c * np.sqrt(V) * np.array([-1, 1])
    return np.sort(estimate - np.roots([1 - c**2 * D, -2 * c**2 * C, -(c**2) * V]))


def own_variance(given, sample, rows, stage, curve):
    """At rows whose covariates are in the data, so that only x can leave the box."""
    variance = curve.sigma2 * given["learners"]["k0"] / sample.n
    x = sample.rows["x"]
    variance += 0.25 * (rows["x"] - rows["x"].clip(x.min(), x.max())) ** 2
    for term in given["stage_two"]["blocks"]:
        if term["kind"] in ("covariates", "slope", "interaction"):
            missed = 1 - ((kernel(term, rows) @ whitener(term)) ** 2).sum(axis=1)
            missed *= rows["x"] ** 2 if term["kind"] == "slope" else 1
            variance += stage.noise * term["pilot_amplitude"] * missed
    return variance


def reproduce(given):
    """The package's numbers, from the data and what tuning and the learners chose."""
    data, learners, sample = given["data"], given["learners"], standardised(given["data"])
    rows, n = sample.rows, sample.n
    index = fit_index(given, sample)
    factors = Factors(given["stage_two"]["blocks"], sample)
    regressors = Regressors(given["stage_two"]["summary_kernel"], sample, index)
    B, surprises = embed(given, sample, index, factors, regressors)
    stage = stage_two(given, sample, index, factors, regressors, surprises)
    centred = centred_regressors(sample, index, regressors)
    Q_x = factors.F_x({name: centred @ B[name] for name in B}, rows)
    curve = fit_curve(stage, factors, Q_x, rows["y"], index.p, learners["leak"])

    def F_at(x):
        return stack(curve.F_o, factors.F_x(factors(np.broadcast_to(x, n)), rows))

    def debiased(gradients):
        return average(gradients, curve, factors, index, surprises["x"][:, 0], learners)

    def in_y_units(estimates, variances):
        y = data["y"]
        return np.array([y.mean() + y.std() * estimates, y.std() * np.sqrt(variances)])

    doses = (given["doses"] - data["x"].mean()) / sample.x_unit
    points = (given["point_doses"] - data["x"].mean()) / sample.x_unit
    scores = curve.fit.Gamma.T * curve.residual[:, None]
    covariance = sandwich(scores, scores, curve.fit.freedom + learners["k0"])
    covariance += curve.Omega + 0.49 * np.outer(curve.delta, curve.delta)

    def response(F):
        if sample.discrete:
            return debiased(F)[:2]
        f, g = F @ curve.theta, F.mean(axis=0)
        return f.mean(), g @ covariance @ g + sandwich(f, f, 1) / n**2

    if sample.discrete:
        gradients = F_at(rows["x"].max()) - F_at(rows["x"].min())
    else:
        step = 1e-4
        gradients = (F_at(rows["x"] + step) - F_at(rows["x"] - step)) / (2 * step)
    estimate, V, C, D = debiased(gradients)
    unit = data["y"].std() / sample.x_unit
    G = np.array([F_at(x)[i] for i, x in enumerate(points)])
    at_points = {name: column[: len(points)] for name, column in rows.items()} | {"x": points}
    own = own_variance(given, sample, at_points, stage, curve)
    return {
        "effect": unit * np.array([estimate, np.sqrt(V)]),
        "interval": unit * interval(estimate, V, C, D),
        "dose_response": in_y_units(*np.transpose([response(F_at(x)) for x in doses])),
        "points": in_y_units(G @ curve.theta, np.diag(G @ covariance @ G.T) + own),
        "index": index.u,
        "spread": index.S,
        "surprise": surprises["x"][:, 0],
        "plain_instrument": index.p,
        "instrument": Q_x[:, 0],
        "stage_two_curve": curve.F @ stage.theta,
        "own_curve": curve.F @ (stage.theta - curve.delta),
    }
