"""The worlds' truths, checked on their rows alone."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.worlds import FURTHER_BACKGROUNDS, iv, proximal, two_sample

ROWS = 60_000
LIMIT = 4.5  # standard errors; all the tests together make about a thousand comparisons


def every_value(table):
    """A few sets of traits that together hold every value of every trait but the sizes."""
    values = {name: list(odds) for name, odds in table.items() if name != "rows"}
    values["background"] += FURTHER_BACKGROUNDS
    values["covariates"] = [1, 3, 6]
    values["confounding"] = [each for each in values["confounding"] if each != "mimics f"]
    # The stride keeps traits with equally many values from always going together.
    return [
        {
            name: each[(case + place * (case // len(each))) % len(each)]
            for place, (name, each) in enumerate(values.items())
        }
        for case in range(len(values["background"]))
    ]


def t_statistics(values, world):
    """Of each column's mean against zero, with the world's clusters."""
    values = pd.DataFrame(values)
    sums = values.groupby(world.rows[world.clusters]).sum() if world.clusters else values
    return (sums.mean() / sums.sem()).abs()


def moments(world, given):
    """The residual, times functions of what it must not predict."""
    rows = world.rows
    residual = rows["y"] - world.f(rows)
    if "unit" in rows:
        for effect in ("unit", "period"):
            residual -= residual.groupby(rows[effect]).transform("mean")
    z, o = rows.filter(regex="^z").sum(axis=1), np.tanh(rows["o1"])
    z = (z - z.mean()) / z.std()
    functions = [
        z,
        np.cos(2 * z),
        o,
        z * o,
        *(rows[name] * each for name in given for each in (1, z)),
    ]
    return np.column_stack([residual * each for each in functions])


def assert_truths_are_averages_of_f(world):
    rows = world.rows

    def at(dose):
        return world.f(rows.assign(x=dose))

    if world.traits["treatment"] == "binary":
        effects = at(1.0) - at(0.0)
    else:
        effects = (at(rows["x"] + 1e-4) - at(rows["x"] - 1e-4)) / 2e-4
    if world.constant_effect:
        np.testing.assert_allclose(effects, world.effect, atol=1e-6)
        np.testing.assert_allclose(world.group_effects, world.effect, atol=1e-6)
        errors = []
    else:
        errors = [effects - world.effect]
        for side, truth in enumerate(world.group_effects):
            errors.append((effects - truth) * ((rows["o1"] > 0) == side))
    errors += [at(world.doses[k]) - world.response[k] for k in (0, -1)]
    assert t_statistics(np.column_stack(errors), world).max() < LIMIT


IV_CASES = [*every_value(iv.TRAITS), {"confounding": "mimics f", "covariates": 3}]


@pytest.mark.parametrize(("seed", "traits"), list(enumerate(IV_CASES)))
def test_an_iv_world_has_valid_instruments_and_true_truths(seed, traits):
    world = iv.make(seed, rows=ROWS, **traits)
    assert t_statistics(moments(world, []), world).max() < LIMIT
    assert t_statistics(moments(world, ["x"]), world).max() > LIMIT  # x is confounded
    assert_truths_are_averages_of_f(world)
    np.testing.assert_allclose(world.points["f"], world.f(world.points))


@pytest.mark.parametrize(("seed", "traits"), list(enumerate(every_value(proximal.TRAITS))))
def test_a_proximal_world_has_a_bridge_that_gives_its_truths(seed, traits):
    world = proximal.make(seed, rows=ROWS, **traits)
    assert t_statistics(moments(world, ["x"]), world).max() < LIMIT
    assert t_statistics(moments(world, ["w1"]), world).max() > 3  # the moments can see a fault
    assert_truths_are_averages_of_f(world)


@pytest.mark.parametrize("proxies", proximal.TRAITS["proxies"])
def test_linear_proximal_2sls_finds_the_effect_that_least_squares_misses(proxies):
    plain = {"treatment": "plain", "curve": "line", "moderated": "no", "confounding": "linear"}
    plain |= {"background": "linear", "assignment": "random", "sampling": "independent"}
    world = proximal.make(1, rows=ROWS, covariates=1, proxies=proxies, strength="strong", **plain)
    rows = world.rows.assign(one=1.0)
    given, y = ["x", "one", "o1"], rows["y"]
    used = 2 if proxies == "two confounders" else 1
    z, w = (rows[given + each[:used]] for each in (world.instruments, world.outcome_proxies))
    predicted = z @ np.linalg.lstsq(z, w, rcond=None)[0]
    bridged, naive = (
        np.linalg.lstsq(each, y, rcond=None)[0][0] for each in (predicted, rows[given])
    )
    assert abs(bridged - world.effect) < 0.025 < abs(naive - world.effect)


def test_two_samples_are_independent_draws_from_one_world():
    world = two_sample.make(0, rows=ROWS, sampling="independent", stage1_size="same")
    first, second = world.stage1_rows, world.rows
    assert "y" not in first and "x" not in second
    assert abs(first["o1"].corr(second["o1"])) < LIMIT / np.sqrt(ROWS)
    gaps = [world.f(first) * first[name] - second["y"] * second[name] for name in ("z1", "o1")]
    assert t_statistics(np.column_stack(gaps), world).max() < LIMIT
    assert "panel" not in {two_sample.traits(seed)["sampling"] for seed in range(50)}


def test_a_seed_keeps_its_world():
    world = iv.make(7)
    assert world.traits == iv.traits(7)
    found = world.effect, world.rows["y"].sum(), world.response[0]
    assert found == pytest.approx((0.6, 94.6870207, -1.0592243))


def test_traits_that_would_break_a_world_are_refused_or_give_way():
    with pytest.raises(ValueError, match="'size' is no trait"):
        iv.traits(0, size=5)
    with pytest.raises(ValueError, match="cannot be 'panel'"):
        proximal.traits(0, sampling="panel")
    with pytest.raises(ValueError, match="mimics f needs"):
        iv.traits(0, confounding="mimics f", treatment="binary")
    kinds = {iv.traits(seed, treatment="binary")["confounding"] for seed in range(50)}
    assert kinds == {"linear", "curved", "by covariate"}
