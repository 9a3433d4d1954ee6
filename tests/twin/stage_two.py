"""The method page's step 5: stage II and its averaging."""

from types import SimpleNamespace

import numpy as np
from scipy.linalg import block_diag
from scipy.special import softmax

from tests.twin.blocks import (
    Splines,
    band,
    block,
    fitted,
    gaussian,
    kernel,
    matern,
    net_of,
    principal,
    projection,
    ridge,
    root,
    stack,
    standardiser,
    whitened,
    whitener,
)

SPLINE_SHAPES = [(gaussian, 2.2), (gaussian, 0.8), (matern, 0.7)]
SPLINE_SHAPES += [(band, 2.2), (band, 1.4), (band, 0.9)]


def shape_root(term, factors):
    if term["kind"] == "splines":
        return root(factors.functions["splines"].shape(matern, 0.7))
    return whitener(term)


def design(given, sample, index, factors, surprises, retuned):
    """The blocks of F_o, of F_x, its mirrors and the control function, without stage I's errors."""
    tuning, learners, rows = given["stage_two"], given["learners"], sample.rows
    b, observed = 9 / tuning["noise"], factors(rows["x"])
    trend = standardiser(index.trend)(index.trend)

    def chosen(name, start, source=tuning):
        return source[name] if retuned else start

    F_o = [
        block("controls", sample.controls, 1e4 + b),
        block("lean", learners["lean"], chosen("lean_amplitude", 0.1)),
        block("surfaces", stack(index.baseline, learners["outcome_surface"]), b),
        block("trend", Splines(trend, 4)(trend), chosen("trend_splines_amplitude", 0.001)),
    ]
    F_x = [block("linear", observed["x"], b)]
    mirrors = [block("confounding", surprises["x"], chosen("linear_mirror_amplitude", 0.1))]
    control = [block("confounding", surprises["v"], 1e4 + b)]
    for i, term in enumerate(tuning["blocks"]):
        kind, a, L = term["kind"], term["pilot_amplitude"], shape_root(term, factors)
        amplitude = chosen("amplitude", a, term)
        if kind == "covariates":
            F_o.append(block(kind, kernel(term, rows), amplitude, L))
        elif kind == "control":
            control.append(block("confounding", surprises[i], amplitude))
        elif kind == "varying control":
            columns = kernel(term, rows | {"u": index.u}) * surprises["v"]
            control.append(block("confounding", columns, amplitude, L))
        else:
            F_x.append(block(kind, factors.columns(term, observed, rows), amplitude, L))
            free = max(30 * a, 3 / tuning["noise"])
            amplitude = chosen("mirror_amplitude", 0.3 * a, term) if given["pilot"] else free
            columns = factors.columns(term, surprises, rows)
            mirrors.append(block("confounding", columns, amplitude, L))
    return F_o, F_x, mirrors, control


def stage_one_errors(blocks, sample, index, regressors, v_surprise):
    theta, s2 = ridge(blocks, sample.rows["y"], sample.N)
    h = fitted(blocks, theta, ["confounding"])
    h1 = projection(v_surprise, h)
    of_index, of_embedding = h @ h / (sample.N * s2), 0.5 * (h @ h - h1 @ h1) / (sample.N**2 * s2)
    return [
        block("errors", index.errors, max(of_index, 1e-12)),
        block("errors", regressors.in_u(index.u), max(of_embedding, 1e-12)),
    ]


def catalogue(shapes, low, high, ratio, absence):
    """Pairs of a prior and its chance."""
    steps = max(1, int(np.ceil(np.log(high / low) / np.log(ratio))))
    priors = [low * ratio**k * shape for shape in shapes for k in range(steps + 1)]
    return [(0 * shapes[0], absence)] + [(p, (1 - absence) / len(priors)) for p in priors]


def averaged_prior(G, g, s2, own, mirrored):
    priors = np.array([block_diag(a, b) for a, _ in own for b, _ in mirrored])
    chances = np.array([a * b for _, a in own for _, b in mirrored])
    eye, size = np.eye(len(G)), len(G) // 2
    C = np.linalg.solve(eye + priors @ G, priors)
    t = np.diagonal(priors, axis1=1, axis2=2).reshape(-1, 2, size) * np.diag(G)[:size]
    overlap = (t / (1 + t)).prod(axis=1)[:, 4:].sum(axis=1)
    evidence = 0.5 * C @ g @ g / s2 - 0.5 * np.linalg.slogdet(eye + priors @ G)[1]
    C_bar = np.tensordot(softmax(np.log(chances) + evidence - 0.4 * overlap), C, axes=1)
    return np.linalg.solve(eye - C_bar @ G, C_bar)


def averaged(term, pair, others, sample, factors, s2, pilot):
    """One block with the columns of a block and its mirror, under their averaged prior."""
    own, mirror = pair
    L = shape_root(term, factors)
    a, a_mirror = ((b.L**2).sum() / (L**2).sum() for b in pair)
    eye = np.eye(len(L))
    basis = eye if own.kind == "splines" else L @ principal((own.A @ L).T @ (own.A @ L))[1]
    B = stack(own.A @ basis, mirror.A @ basis)
    net = net_of(B, whitened(others))
    G, g = B.T @ net, net.T @ sample.rows["y"]
    if own.kind == "splines":
        shapes = [factors.functions["splines"].shape(*shape) for shape in SPLINE_SHAPES]
        low, high, absence = 2 / sample.n, 3 / s2, 0.15
    else:
        shapes, low, absence = [eye], 2 / np.diag(G)[: len(L)].sum(), 0.1
        high = max(100 * low, 10 * (max(a, a_mirror) if pilot else a))
    free = [(max(30 * a, 3 / s2) * eye, 1)]
    mirrored = catalogue(shapes, low, high, 7, 0.5) if pilot else free
    prior = averaged_prior(G, g, s2, catalogue(shapes, low, high, 3, absence), mirrored)
    return block("pair", stack(own.A, mirror.A), 1, block_diag(basis, basis) @ root(prior))


def stage_two(given, sample, index, factors, regressors, surprises):
    """F's blocks under the tuned priors, their coefficients theta_2, and the noise."""
    y, N = sample.rows["y"], sample.N
    start = design(given, sample, index, factors, surprises, retuned=False)
    start = [b for group in start for b in group]
    F_o, F_x, mirrors, control = design(given, sample, index, factors, surprises, retuned=True)
    rest = [mirrors[0], *control]
    rest += stage_one_errors(start, sample, index, regressors, surprises["v"])
    s2 = ridge(F_o + F_x + mirrors[1:] + rest, y, N)[1]
    for b in F_x[1:]:
        b.L = b.L * np.sqrt(min(1, 4 * y @ y / (s2 * (whitened([b]) ** 2).sum())))
    done, waiting = [], list(zip(F_x[1:], mirrors[1:], strict=True))
    for term in factors.terms[1:]:
        pair = waiting.pop(0)
        others = [*F_o, F_x[0], *done, *(b for later in waiting for b in later), *rest]
        done.append(averaged(term, pair, others, sample, factors, s2, given["pilot"]))
    blocks = F_o + F_x
    theta, noise = ridge([*F_o, F_x[0], *done, *rest], y, N)
    # A pair's coefficients are its block's and then its mirror's.
    theta_2 = np.concatenate([t[: b.A.shape[1]] for b, t in zip(blocks, theta, strict=False)])
    return SimpleNamespace(F_o=F_o, F_x=F_x, theta=theta_2, noise=noise)
