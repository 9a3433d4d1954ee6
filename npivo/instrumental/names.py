"""The names of the blocks of columns, by which priors and tests tell them apart."""

CONTROLS = "controls"  # a constant, the covariates and the linear controls
LEANS = "leans"  # the instruments' means given the covariates
TRENDS = "trends"  # other learnt functions of the covariates
TREND_SPLINES = "trend splines"
DOSE = "dose"  # a proximal model's curvature in its treatment
COVARIATES = "covariates"
EXOGENOUS = CONTROLS, LEANS, TRENDS, TREND_SPLINES, DOSE, COVARIATES

LINEAR = "linear"
TREATMENT = "treatment"  # curvature in one
JOINT = "treatments jointly"
SLOPE = "slope by covariates"
INTERACTION = "curve by covariates"

# Of the default estimator's stage II alone
DEVIATION = "deviation"
CONTROL = "control"
VARYING_CONTROL = "varying control"
MIRROR = "mirror"
ERROR = "error"
