"""Random functions through which covariates act. Each maker takes a generator and typical rows."""

import numpy as np

BACKGROUNDS = ("linear", "additive", "smooth", "products", "rules")
FACTOR = "many levels"  # its last covariate holds the codes of a factor


def background(rng, kind, reference):
    """A random function of the covariates, with mean 0 and variance 1."""
    raw = _drawn(rng, kind, reference) if kind in BACKGROUNDS else _FURTHER[kind](rng, reference)
    values = raw(reference)
    mean, spread = values.mean(), values.std() + 1e-9
    return lambda o: (raw(o) - mean) / spread


def _drawn(rng, kind, reference):
    """A function of up to five covariates. Every kind takes the same random numbers."""
    used = rng.permutation(reference.shape[1])[:5]
    a, b = rng.choice(used, (2, 4))
    size, cut = rng.normal(size=12), rng.normal(0, 0.5, (2, 4))
    pace, phase = rng.normal(0, 1.5 / np.sqrt(len(used)), (len(used), 12)), rng.uniform(0, 6.3, 12)
    return {
        "linear": lambda o: o[:, used] @ size[: len(used)],
        "additive": lambda o: np.sin(o[:, a] * (1 + cut[0]) * 1.5 + phase[:4]) @ size[:4],
        "smooth": lambda o: np.cos(o[:, used] @ pace + phase) @ size,
        "products": lambda o: (np.tanh(o[:, a] - cut[0]) * (o[:, b] - cut[1])) @ size[:4],
        "rules": lambda o: ((o[:, a] > cut[0]) & (o[:, b] < 0.5 + cut[1])) @ size[:4],
    }[kind]


def _network(rng, reference):
    """Two hidden layers of 16 tanh units, on all the covariates."""
    width = reference.shape[1]
    first, second = (rng.normal(0, 1.5 / np.sqrt(size), (size, 16)) for size in (width, 16))
    shift, last = rng.normal(0, 0.7, (2, 16)), rng.normal(size=16)
    return lambda o: np.tanh(np.tanh(o @ first + shift[0]) @ second + shift[1]) @ last


def _bumps(rng, reference):
    """Eight Gaussian bumps in up to four covariates, centred on rows."""
    used = rng.permutation(reference.shape[1])[:4]
    centres = rng.choice(reference, 8)[:, used]
    radii, heights = rng.uniform(0.35, 0.9, 8) * np.sqrt(len(used)), rng.normal(size=8)
    return lambda o: sum(
        height * np.exp(-np.sum((o[:, used] - centre) ** 2, axis=1) / radius**2)
        for centre, radius, height in zip(centres, radii, heights, strict=True)
    )


def _trees(rng, reference):
    trees = [_tree(rng, reference, depth=6) for _ in range(3)]
    return lambda o: sum(tree(o) for tree in trees)


def _tree(rng, reference, depth):
    """Every node adds a step. Its cut is a quantile of the rows that reach it."""
    nodes = 2**depth  # node k has the children 2k and 2k + 1
    column, cut = rng.integers(reference.shape[1], size=nodes), np.zeros(nodes)
    step, reached = rng.normal(size=2 * nodes), {1: reference}
    for node in range(1, nodes):
        rows = reached.pop(node)
        values = rows[:, column[node]]
        if len(values):
            cut[node] = np.quantile(values, rng.uniform(0.25, 0.75))
        above = values > cut[node]
        reached |= {2 * node: rows[~above], 2 * node + 1: rows[above]}

    def tree(o):
        node, total = np.ones(len(o), int), np.zeros(len(o))
        for _ in range(depth):
            node = 2 * node + (o[np.arange(len(o)), column[node]] > cut[node])
            total += step[node]
        return total

    return tree


def _rules_and_smooth(rng, reference):
    rules, smooth = (background(rng, kind, reference) for kind in ("rules", "smooth"))
    return lambda o: rules(o) + smooth(o)


def _many_levels(rng, reference):
    """Each level has its own height, and its own slope in the first covariate."""
    height, slope = rng.normal(size=(2, int(reference[:, -1].max()) + 1))
    return lambda o: height[o[:, -1].astype(int)] + 0.3 * slope[o[:, -1].astype(int)] * o[:, 0]


_FURTHER = {
    "network": _network,
    "bumps": _bumps,
    "trees": _trees,
    "rules and smooth": _rules_and_smooth,
    FACTOR: _many_levels,
}
FURTHER_BACKGROUNDS = tuple(_FURTHER)  # no seed draws these; ask with `background=`
