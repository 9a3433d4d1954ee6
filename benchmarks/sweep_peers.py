"""The peers' intervals for the effect, on the IV worlds that they can take.

Those have a constant effect, independent rows without weights, and instruments that are numbers
and not a factor of judges. DoubleML is `DoubleMLPLIV` with three LightGBM learners of 200 trees at
a rate of 0.05, on its default five folds. Linear 2SLS is linearmodels', with robust errors. Both
get a factor among the covariates as dummies. They need `pip install ".[benchmark]"`.
"""

import pandas as pd
from doubleml import DoubleMLData, DoubleMLPLIV
from lightgbm import LGBMRegressor
from linearmodels.iv import IV2SLS
from sklearn.model_selection import KFold


def intervals(world):
    """Each peer's estimate, standard error and 95% limits."""
    rows = world.rows
    factors = [term[2:-1] for term in world.covariates if term.startswith("C(")]
    o = pd.get_dummies(rows.filter(regex="^o"), columns=factors, drop_first=True, dtype=float)
    given = rows["y"], rows["x"], rows[world.instruments], o
    return {"DoubleML": double_ml(*given), "linear 2SLS": _linear_2sls(*given)}


def double_ml(y, x, z, o):
    data = DoubleMLData(pd.concat([y, x, z, o], axis=1), "y", "x", list(o), list(z))
    settings = {"n_estimators": 200, "learning_rate": 0.05, "n_jobs": 1, "verbose": -1}
    learners = (LGBMRegressor(**settings, random_state=0) for _ in range(3))
    model = DoubleMLPLIV(data, *learners, draw_sample_splitting=False)
    # Its own folds come from NumPy's global generator, and would differ from run to run.
    model.set_sample_splitting(list(KFold(5, shuffle=True, random_state=0).split(o)))
    model.fit()
    return model.coef[0], model.se[0], *model.confint().iloc[0]


def _linear_2sls(y, x, z, o):
    results = IV2SLS(y, o.assign(intercept=1.0), x, z).fit(cov_type="robust")
    return results.params["x"], results.std_errors["x"], *results.conf_int().loc["x"]
