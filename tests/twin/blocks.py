"""The method page's "Building blocks": units, ridge regression, kernel terms and splines."""

from types import SimpleNamespace

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import eigh


def standardiser(a):
    return lambda b: (b - a.mean()) / a.std()


def stack(*columns):
    return np.column_stack(columns)


def projection(A, y):
    return A @ np.linalg.lstsq(A, y, rcond=None)[0]


def principal(G):
    """Eigenvalues and vectors, largest first."""
    values, vectors = np.linalg.eigh(G)
    return values[::-1], vectors[:, ::-1]


def root(prior):
    values, vectors = principal(prior)
    return vectors * np.sqrt(values.clip(0))


def inverse_chol(M):
    return np.linalg.inv(np.linalg.cholesky(M)).T


def block(kind, columns, amplitude, shape_root=None):
    """Columns A with the prior LL'. The shape is I unless its root is given."""
    A = stack(columns)
    shape_root = np.eye(A.shape[1]) if shape_root is None else shape_root
    return SimpleNamespace(kind=kind, A=A, L=np.sqrt(amplitude) * shape_root)


def whitened(blocks):
    return np.hstack([b.A @ b.L for b in blocks])


def net_of(B, C):
    return B - C @ np.linalg.solve(np.eye(C.shape[1]) + C.T @ C, C.T @ B)


def ridge(blocks, y, N):
    """Each block's coefficients, and the noise."""
    A = whitened(blocks)
    white = np.linalg.solve(np.eye(A.shape[1]) + A.T @ A, A.T @ y)
    parts = np.split(white, np.cumsum([b.L.shape[1] for b in blocks])[:-1])
    return [b.L @ part for b, part in zip(blocks, parts, strict=True)], y @ (y - A @ white) / N


def fitted(blocks, theta, kinds=None):
    parts = zip(blocks, theta, strict=True)
    return sum(b.A @ part for b, part in parts if kinds is None or b.kind in kinds)


def kernel(term, rows, only=""):
    """k(row, landmark), in those of the term's columns whose names start with `only`."""
    each = zip(term["columns"], term["lengthscales"], term["landmarks"].T, strict=True)
    squares = [
        (np.subtract.outer(rows[name], marks) / length) ** 2
        for name, length, marks in each
        if name.startswith(only)
    ]
    return np.exp(-sum(squares))


def centred_kernel(term, rows, sample, only):
    return kernel(term, rows, only) - kernel(term, sample, only).mean(axis=0)


def landmark_rows(term):
    return dict(zip(term["columns"], term["landmarks"].T, strict=True))


def whitener(term):
    gram = kernel(term, landmark_rows(term))
    return inverse_chol(gram + 1e-9 * np.eye(len(gram)))


def modes(term, sample, curved=False):
    """The modes as a function of rows, and the matrix that turns k(row, landmarks) into them."""

    def removed(rows):
        inputs = [rows[name] for name in term["columns"]]
        return stack(np.ones(len(inputs[0])), *(inputs if curved else []))

    fit = np.linalg.lstsq(removed(sample), kernel(term, sample), rcond=None)[0]

    def residual(rows):
        return kernel(term, rows) - removed(rows) @ fit

    L = whitener(term)
    white = residual(sample) @ L
    turn = L @ principal(white.T @ white)[1]
    return lambda rows: residual(rows) @ turn, turn


def choose_knots(column, J):
    values, counts = np.unique(column, return_counts=True)
    share = np.minimum(counts / len(column), 0.5 / (J + 2))
    rank = (np.cumsum(share) - share / 2) / share.sum()
    position = 0.6 * rank + 0.4 * (values - values[0]) / np.ptp(values)
    steps = np.linspace(position[0], position[-1], J + 2)
    knots = values[np.abs(position - steps[:, None]).argmin(axis=1)]
    gap = 0.002 * min(1, np.ptp(np.interp([0.05, 0.95], rank, values)))
    return knots[np.diff(knots, prepend=-np.inf) > gap]


class Splines:
    """Each function is held as its values at the knots."""

    def __init__(self, column, J):
        self.knots = knots = choose_knots(column, J)
        eye = np.eye(len(knots))
        self.cubics = CubicSpline(knots, eye, bc_type="natural")
        at_rows = self.cardinal(column)
        self.inner = (at_rows.T @ at_rows + 0.001 * eye) / len(column)
        # Second derivatives are linear between knots, so this integral is exact.
        h, bend = np.diff(knots), self.cubics(knots, 2)
        overlap = np.diag(np.append(h, 0) + np.append(0, h)) / 3
        overlap += (np.diag(h, 1) + np.diag(h, -1)) / 6
        # The two functions without roughness are the lines.
        self.values = eigh(bend.T @ overlap @ bend, self.inner)[1][:, 2:]

    def cardinal(self, a):
        inside = a.clip(self.knots[0], self.knots[-1])
        return self.cubics(inside) + (a - inside)[:, None] * self.cubics(inside, 1)

    def __call__(self, a):
        return self.cardinal(a) @ self.values

    def shape(self, process, length):
        d = np.abs(self.knots - self.knots[:, None]) / length
        products = self.values.T @ self.inner
        values, vectors = principal(products @ process(d) @ products.T)
        values = np.where(values < 1e-7 * values[0], 0, values)
        return (vectors * values) @ vectors.T / values.sum()


def gaussian(d):
    return np.exp(-(d**2))


def matern(d):
    return (1 + d) * np.exp(-d)


def band(d):
    return gaussian(d) * np.cos(6 * d)
