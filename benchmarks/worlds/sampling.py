"""How rows are sampled: alone, with weights, or in groups that share a part of each shock."""

import numpy as np

_LASTING = 0.55
BY_CLUSTER = "instruments by cluster"  # no seed draws it


def group_shocks(rng, n, groups, count):
    """Each row's group, `count` shocks that it shares, and the scale left for a row's own."""
    lasting, group = _LASTING * bool(groups), np.arange(n) % max(groups, 1)
    shared = lasting * rng.normal(size=(count, max(groups, 1)))[:, group]
    return group, shared, np.sqrt(1 - lasting**2)


def sampling_columns(rng, kind, group):
    if kind == "weights":
        return {"weight": rng.lognormal(0, 0.7, len(group))}
    if kind in ("clusters", BY_CLUSTER):
        return {"cluster": group}
    if kind == "panel":
        return {"unit": group, "period": np.arange(len(group)) // (group.max() + 1)}
    return {}
