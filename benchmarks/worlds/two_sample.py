"""The IV worlds, with the treatment in one sample and the outcome in an independent one."""

from dataclasses import replace

import numpy as np

from . import iv
from .traits import checked, draw

_OWN = {"stage1_size": {"half": 1, "same": 2, "double": 1}}
_FACTORS = {"half": 0.5, "same": 1, "double": 2}
# Two independent samples have no unit in common, so clusters take the place of panels.
TRAITS = iv.TRAITS | _OWN | {"sampling": {"independent": 5, "weights": 1, "clusters": 4}}


def traits(seed, **fixed):
    own = draw(np.random.default_rng([seed, 2]), _OWN)
    return iv.traits(seed, **_for_one_sample(seed, fixed)) | own | fixed


def make(seed, **fixed):
    settled = traits(seed, **fixed)
    population = iv.Population(seed, **_for_one_sample(seed, fixed))
    world = population.world()
    size = int(settled["rows"] * _FACTORS[settled["stage1_size"]])
    first = population.sample(size, population.groups).drop(columns="y")
    return replace(world, traits=settled, rows=world.rows.drop(columns="x"), stage1_rows=first)


def _for_one_sample(seed, fixed):
    fixed = {name: value for name, value in checked(fixed, TRAITS).items() if name not in _OWN}
    is_panel = iv.traits(seed, **fixed)["sampling"] == "panel"
    return fixed | {"sampling": "clusters"} if is_panel else fixed
