"""Every number that steers an estimate, an error or a test, with its reason.

docs/method.md shows where each enters. Lengths are in standard deviations of a column. An amplitude
is a prior variance over the noise's. Tolerances for rounding, an optimiser's damping and the sizes
of blocks stay with their code. Judge any change here by a sweep on fresh seeds.
"""

import math

# --- Samples ---------------------------------------------------------------------------------

TUNING_SEED = 0  # tuning makes discrete choices, which the user's seed must not tip
# Lengthscales need few rows, and their tuning is most of a small fit's time: max(2000, 20 n^0.4).
TUNING_ROWS, TUNING_ROWS_FACTOR, TUNING_ROWS_POWER = 2000, 20, 0.4
MOST_TUNING_ROWS = 12_000  # bounds the cost where dependent rows call for more
LEARNING_ROWS = 200  # times root n: a surface's error must fall faster than 1 / root n does
SAMPLE_ROWS = 10_000  # for whatever need not be exact; one size, so that one draw serves all
# Times root n. A sketch's noise multiplies a first fit's error, so its square must follow n.
SKETCH_ROWS = 80
FEWEST_ROWS_TO_SKETCH = 80_000  # below this a sketch saves no time
# A design effect up to 1 plus this is ignored, so that tuning is the same under every `cov_type`.
NEGLIGIBLE_DEPENDENCE = 0.5
COPIES_SHARE = 0.9  # of the pairs that agree in half their columns; chance gives far fewer
LEAST_FREE_SHARE = 0.1  # of the rows, that count as left for the noise beside very many controls
MANY_LEVELS = 10  # more than a kernel over all the covariates has landmarks to tell apart

# --- Kernels and their tuning ----------------------------------------------------------------

FLAT = 1e4  # the amplitude of columns that are not to be shrunk
USUAL_RANK = 60  # landmarks of the largest terms; the user's `rank` replaces it
# Each term's share of that rank. A kernel in fewer columns needs fewer landmarks.
RANK_OF_COLUMN, RANK_OF_MEAN = 0.5, 0.7  # one column's own shape; a mean given the covariates
RANK_OF_INDEX_COVARIATES, RANK_OF_INSTRUMENTS = 0.6, 0.5  # in the index
RANK_OF_SPREAD_BY_INDEX, RANK_OF_SPREAD_BY_ALL = 0.15, 0.35  # in its spread
RANK_OF_TREATMENT, RANK_OF_JOINT = 0.35, 0.5  # in the pilot's f
RANK_OF_CONTROL, RANK_OF_VARYING_CONTROL = 0.15, 0.4  # in the pilot's confounding
# Each column costs time in every row. So beyond this many rows ranks follow the square root of the
# rows, and their limits grow by this power, up to this factor.
FULLY_RESOLVED_ROWS, RANK_GROWTH, MOST_RANK_GROWTH = 1000, 0.05, 1.5
# Of a kernel's variance, that landmarks may leave. Sums of products lose what lies below the first.
LEAST_TOLERANCE, MOST_TOLERANCE = 1e-7, 0.02
LUCK_OFFSET = 0.02  # bounds a row's random priority, so that its residual still counts
TYPICAL_LENGTHSCALE = 2.0  # times the root of the variables: about the distance between two rows
# A hint from one column alone is short for a start, and shorter still for a kernel in several.
HINT_STRETCH, JOINT_HINT_STRETCH = 1.3, 2.0
LONGEST_TREATMENT_HINT = 1.0  # from any longer start, tuning misses a bend in the treatment
# Starting amplitudes: of a tuned term, of one that may be absent, and of one that showed nothing.
START_AMPLITUDE, MODEST_AMPLITUDE, IDLE_AMPLITUDE = 0.5, 0.1, 0.02
IDLE_RANK, IDLE_RANK_DIVISOR = 8, 3  # a term that showed nothing stays, at little cost
LEVELS_APART = 0.2  # a lengthscale at which a factor's levels share nothing
LOG_AMPLITUDE_MEAN, LOG_AMPLITUDE_SD = math.log(0.1), 3.0  # vague: 0.0003 to 36
# A lengthscale l pays a / l + b log l, so that one without evidence goes to a / b, and is off.
ROUGHNESS_COST, LENGTH_COST = 3.0, 0.25
# A variable is switched off if its lengthscale is this long, and the likelihood this flat in it.
LONG_LENGTHSCALE, FLAT_LIKELIHOOD = 8.0, 1.0
VARIABLES_PER_PRICE = 6  # noise yields a unit of evidence for so many variables to choose among
FIRST_TUNING_ROWS = 1200  # the early steps only need to find the right hill
TUNING_STEPS = (3, 4)  # landmarks are chosen afresh before each of these runs of Newton steps
AMPLITUDE_STEPS = 12  # on sums of products a step is cheap
# In log likelihood: climbing stops below the first, and takes twice the steps above the second.
NEGLIGIBLE_GAIN, GREAT_GAIN = 0.15, 10.0
UNCONVERGED_GAIN, UNCONVERGED_GAIN_PER_ROW = 3.0, 0.005  # more than both earns a warning
# The scan along each column, which sees fast waves that the likelihood cannot climb to.
SCAN_WAVES, SCAN_LENGTHSCALES = 32, (2.0, 1.2, 0.7, 0.4, 0.25, 0.15)
SCAN_SIGNALS = (1.0, 1e5, 11)  # rows times amplitude, from barely seen to overwhelming
SCAN_RANGE = 3.2  # of a standardised column's ranks: between a uniform's and a normal's
SCAN_EVIDENCE = 3.0  # a Bayes factor of 20, before the price of trying each column

# --- Splines ---------------------------------------------------------------------------------

SPLINES, SPLINES_GROWTH = 17.0, 0.04  # 17 n^0.04: more than instruments can resolve
SPLINES_SCALE = (0.25, 2.0)  # the limits within which the user's `rank` scales that
KNOTS_BY_RANK = 0.6  # the rest of their spacing is even, so that the tails get knots too
MOST_KNOT_MASS = 0.5  # of an even share: a common value must not crowd its neighbours' knots
CLOSEST_KNOTS = 2e-3  # of the standard deviation or, where outliers swell that, of the bulk
BULK = (0.05, 0.95)  # the quantiles that outliers leave alone
SPLINE_RIDGE = 1e-3  # of a row, at each knot, so that an empty stretch stays solvable
BAND_FREQUENCY = 6.0  # per lengthscale: about two waves within the envelope

# --- Surfaces in the covariates --------------------------------------------------------------

HELD_OUT, FEWEST_HELD_OUT = 7, 50  # one in so many rows judges the cosines; fewer rows could not
COSINES = 48  # few suffice, since they turn to the directions in which a surface bends
COSINE_BATCH_ROWS, COSINE_RATE = 256, 0.015  # noisy, long steps, which leave poor starts behind
COSINE_STEPS = 20  # times the root of the rows, so that the cost grows slowly
# Each parameter pays about the logarithm of its square, so that those without evidence go to zero.
FREQUENCY_PRICE, AMPLITUDE_PRICE, NEGLIGIBLE_SQUARE = 1.5, 1.0, 1e-3
# The first steps pay no such price. Cosines that then show no promise are not worth the rest.
TRIAL_SHARE, PROMISING_T = 0.15, 1.5
COSINE_SPREAD = 3.0  # of a refitted amplitude over its learnt size, which training has shrunk
MOST_PRODUCTS = 40  # bounds their cost
LARGEST_FACTOR = 5.0  # beyond this a factor of a product is held, so that none runs away
TREE_DEPTH, FEWEST_LEAF_ROWS = 3, 15  # of the trees that propose rules; deeper ones fit noise
EDGE_COST = 0.5  # of a rule's price, for each further edge, which was one more search
RULE_CUTS, MOST_RULE_STARTS = 2048, 24  # for each column, and for each round: they bound the cost
FIRST_RULE_ROUNDS, RULE_ROUNDS = 2, 4  # before the smooth learners have had their turn, and after
CLEAR_LEVEL_SLOPES = 2.5  # standard errors, by which levels' slopes must vary beyond their noise
FOREST_LEAF_ROWS = 2  # the learners have taken what is coarser
# Small samples need more trees to still the luck of the cuts, and can afford them.
FOREST_ROUNDS, FOREST_ROWS_TIMES_ROUNDS = (4, 32), 160_000
# The prior odds of a leak, and the degrees of freedom in the instruments' mean at which half of
# them apply. Instruments that follow the covariates simply, or not at all, seldom leak.
LEAK_ODDS, INTRICATE = 0.06, 30
LEAK_EVIDENCE = 0.7  # the log Bayes factor over t^2, whose variance in noise is about 0.7
# The forest sees 1 / dimensions^3 of a leak, or a tenth if more: the rest is too fine for it too.
SIGHT_POWER, LEAST_SEEN_LEAK = 3, 0.1
MISSED_PER_FITTED = 1.5  # each learner misses about as much as it fits of the noise

# --- Stage I ---------------------------------------------------------------------------------

# A leave-out mean gives a row's own treatment away to any function of it that is much rougher.
SHORTEST_IN_INSTRUMENTS = 0.5
STRETCH, STRETCH_FOLDS = 0.4, 4  # of the pull, left out in turn: wider than one judge's values
FEWEST_PULLS = 8  # with fewer values, no stretch can be predicted from the others
CONFIRMED_SHARE = 0.25  # of its gain, that a real curve keeps on stretches that it has not seen
NEGLIGIBLE_LEAN = 1e-3  # of the pull's variance: not worth another pass over the rows
WARP_SCORES = (-2.7, 2.7, 19)  # the normal scores at its knots; the tails beyond have few rows
FEWEST_ROWS_TO_WARP, WARP_BINS = 200, 10  # ten rows a knot, and twenty a local variance
NARROWEST_SPREAD = 0.25  # of the mean, since a fitted spread can reach zero
TELLING_INFORMATION, MOST_ERRORS = 0.05, 24  # of the index's errors; fainter ones cannot pass for f
NEGLIGIBLE_INFORMATION = 0.02  # such a direction holds next to nothing of a row's own treatment
MOST_LEVERAGE = 0.9  # a row that stands alone would otherwise be divided by zero
MOST_JACKKNIFE_FOLDS = 4096  # more clusters than this share folds, which bounds the table
TREND_SPLINES = 4  # stage I passes the covariates on in slow shapes only
INDEX_SPLINES, DISCRETE_INDEX_SPLINES = 20, 3  # a discrete treatment's mean is nearly its index
LOG_SPREAD_UNIT = 0.5  # a usual deviation of the log spread
# The kernel over the indices and spreads is smooth and small, since the splines hold the detail.
SUMMARY_LENGTHSCALE, SUMMARY_RANK, MOST_SUMMARY_RANKS, SUMMARY_TOLERANCE = 1.8, 20, 3, 1e-3
CHANCE_DEPARTURE = 0.75  # the 95th percentile of the Anderson-Darling statistic of normal noise
NOISE_STRATA, SIMULATED_ROWS = 16, 2000  # the simulation's error is then far below the rows'
SIMULATION_RIDGE = 0.05  # holds the regressors that hardly vary
MODEL_HOLDS = 0.9  # the prior chance that location and scale describe an output
CORRECTIONS = (3.0, 3e6, 10)  # its amplitudes if not, from barely seen to overwhelming

# --- Stage II --------------------------------------------------------------------------------

PART_AMPLITUDE, PART_RANK = 0.3, 2 / 3  # an interaction's parts are lesser than the whole
COVERING_LENGTHSCALE = 1.5  # a kernel up to this much longer does another's work
MOST_FACTORS, FACTOR_TOLERANCE = 24, 0.1  # of an interaction's kernel in x, which stage I predicts
SLOPE_VARIANCE = 9.0  # of a standardised slope: wide, yet finite where the instruments say nothing
FAINT_AMPLITUDE = 1e-3  # where splines in a function of the covariates start
MIRROR_START = 0.3  # of its block's amplitude, which the pilot found under a control function
# Confounding may take any shape that f may, or f would get the credit for that shape by default.
# Without the bands, the curve's error rises by 6%.
SHAPES = (
    ("gaussian", 2.2),
    ("gaussian", 0.8),
    ("matern32", 0.7),
    ("band", 2.2),
    ("band", 1.4),
    ("band", 0.9),
)
GENERAL_SHAPE = ("matern32", 0.7)  # has weight at every frequency
NO_CURVATURE, NO_INTERACTION, NO_MIRROR = 0.15, 0.1, 0.5  # prior chances that a block is absent
FAINTEST_AMPLITUDE = 2.0  # of a catalogue, over what the rows could just detect
LARGEST_VARIANCE = 3.0  # of a catalogue of bends, and of a free mirror, over the outcome's
ABOVE_TUNED, ABOVE_FAINTEST = 10.0, 100.0  # how far any other catalogue reaches
AMPLITUDE_RATIO, MIRROR_RATIO = 3.0, 7.0  # between neighbours; the mirror's size matters less
FREE_MIRROR = 30.0  # times its block's amplitude: it takes whatever the instruments do not claim
# That f and confounding should both vary at the same fine scale is a coincidence, and each
# direction beyond the first few in which they do costs this much of the log prior.
COINCIDENCE, COARSE_DIRECTIONS = 0.4, 4
EMBEDDING_NOISE = 0.5  # much of the embedding is fixed by location and scale, and has no noise
MOST_BLOCK_VARIANCE = 4.0  # over the outcome's: vast shapes in f and its mirror could cancel

# --- The instruments' own curve, and averages ------------------------------------------------

SMOOTH_BEND, ROUGH_BEND = ("gaussian", 2.2), ("matern32", 1.0)  # a parabola; a kink
BEND_FLOOR = 0.002  # the variance of each, over the outcome's, for a bend that confounding cancels
BEND_LOOKING = 0.1  # the variance under which the plain regression looks for bends: it sees all
BEND_SHARE = 0.4  # of the square of a bend that is seen, which may or may not be f's
STAGE_TWO_WEIGHT = 0.7  # its most weight in the curve; more would widen the bands that hold it
CREDIBLE_DISTANCE = 16.0  # four of the instruments' own errors, squared, halve that weight
UNSEEN_HETEROGENEITY = 2.0  # over the noise: no row shows effects where instruments move nobody
DOSE_UNDERSMOOTHING = 10.0  # of a proximal dose's prior in averages, so that a kink is debiased
UNSEEN_SLOPE = 0.5  # by which f may leave its fitted course beyond the data, in standard units
LONGEST_LENGTHSCALE = 3.0  # the data cannot show that f is smooth over much more than their extent
LEAST_REAL_SHARE = 0.05  # of an average's first stage; its interval is vast well before this
DOUBTED_EXCESS = 0.5  # of the correction for spare instruments, which takes the noise as even
CURVED_STRENGTH = 2.0  # a line in the instruments serves until stage I has this many times its F
PROXY_SIZE_FLOOR = 0.1  # of a proxy's mean departure, so that a logarithm of one stays finite
FARTHEST_DOSE = 4.0  # beyond this the proxies' spread stays as it is

# --- Intervals -------------------------------------------------------------------------------

WEAK_F = 10.0  # Staiger and Stock's (1997) rule of thumb for the first stage
AMPLE_F = 104.7  # from here the usual 5% test holds (Lee, McCrary, Moreira and Porter 2022)
LARGEST_ERROR = 10.0  # it excludes only a correlation of over 0.995 with the treatment's own error
LEAST_SEEN_BY_CLUSTERS = 0.01  # where one has nearly all the weight, the rest show too little
MOST_CLUSTER_FOLDS = 1024  # more clusters than this share folds; t is as good as normal by then
RANDOM_SHOCKS, RANDOM_OUTCOMES = 16, 32  # they measure shrinking, and leverage, without a matrix
EVALUATIONS = 500_000  # of f, that a pass for many terms may spend
# The sample that gives an average's gradient: its limits, and the rows for the smallest group.
SURVEY_ROWS, SURVEY_ROWS_PER_GROUP = (2_000, 200_000), 100
ANCHORS = (2, 12)  # doses that all rows evaluate; a smooth curve's others follow from them
PROBED_ROWS = 128  # a variance's mean over rows needs few
# The largest of many errors varies less than that of a few, so many points need fewer draws.
BAND_DRAWS, SIMULATED_ERRORS = (1_000, 20_000), 10_000_000
FEWEST_DRAWS_BEYOND = 10  # fewer cannot place a quantile
COVARIATE_STEP = 0.05  # of a central difference: it spans a jump, and misses little of a bend
MOST_OUTSIDE = 0.05  # of the rows, that a policy takes beyond the data; any policy takes a few
SHAPE_DOSES = 12  # that a shape's test compares; instruments resolve no finer detail
SHAPE_LEVEL = 0.05  # of the test under which a restriction is not trusted
SHAPE_RIDGE = 0.1  # of each variance, added so that a projection trusts no error to be tiny
RUNS_SHARE = 0.2  # groups that change so rarely along a column, against chance, are set by it

# --- Diagnostics -----------------------------------------------------------------------------

FEW_INSTRUMENT_VALUES = 12  # instruments with more values than this can trace out a curve
BUNCHED = 0.1  # the share of the weight on an end of a treatment's range that hides its slope
DOUBTFUL_F = 40.0  # below this, a robust F may well be weak where the classical one is not
INFLATED_F = 3.0  # a robust F so many times the classical one rests on a few rows
CURVATURE_PROBES, MOST_MODERATORS = 4, 12  # more probes would dilute a test's power
CYCLES, ROOT_ROWS_PER_CYCLE = (2, 12), 5  # the waves that `smoothing` can measure on so many rows
KNOTS_PER_CYCLE = 4  # cubic splines then hold over 99% of a wave
WIDEST_SPAN = 5  # in interquartile ranges, so that outliers do not set the frequencies
SMALL_LEVEL = 50  # with fewer rows, a level's effect holds much of a row's own treatment
TRACE_PROBES = 12  # their own noise adds one twelfth to the variance of a wave that is lost
CLEAR_WAVE = 3.0  # standard errors, above which a wave's logarithm can be fitted
MOST_FITTED_SHARE = 0.75  # of the independent rows, beyond which `smoothing` sees only noise

# --- The published estimator -----------------------------------------------------------------

# 20 n^0.25 landmarks within these limits. Pivoting stops sooner where fewer reproduce the kernel.
PUBLISHED_RANK_FACTOR, PUBLISHED_RANK_POWER, PUBLISHED_RANKS = 20, 0.25, (150, 400)
PUBLISHED_TUNING_ROWS, CANDIDATES_PER_LANDMARK = 4000, 4  # enough to choose landmarks among
PUBLISHED_TUNING_RANK = 120  # the search fits many times
CROSSED_PAIRS, CROSSED_PRIORITY = 8, 1e-4  # a landmark: they come in after the rows' own pairs
STAGE_ONE_ORDER = 2.5  # of its Matern kernels, as the paper's Sobolev spaces call for
OCTAVES = (-5.0, 3.0)  # the limits of a lengthscale, from the usual distance between rows
OCTAVE_SCAN = (-3.5, -2.5, -1.5, 0.0, 1.5)  # a wavy f's marginal likelihood has a smooth mode too
OCTAVE_STEPS = (1.0, 0.5)  # of stage I's search and of stage II's, which matters more
OCTAVE_SD = 1.5  # of stage II's prior, since instruments say little of a lengthscale
PENALTIES = (1e-12, 1e2, 57)  # over the Gram matrix's trace: four a decade, from none to all
LOG_VARIANCE_SD = 2.5  # of f's, around the outcome's: vague
RUN_LENGTH_IN_LAGS = 20  # so that few pairs of dependent rows lie in different halves

# Its reference fit
MODES, MODES_PER_TREATMENT, MOST_MODES = 8, 12, 44  # about as many as the default has splines
COVARIATE_MODES, LEAST_MODE_SHARE = 30, 5e-3  # finer shapes in o are left to the learners
MOST_SLOPES = 240  # of all the treatments along the covariates, which bounds the system
INTERACTING_MODES, INTERACTING_LINES = 3, 16  # instruments see only coarse interactions
LANDMARKS_PER_MODE = 2  # a kernel's leading modes need few
ROUGHEST_ORDER = 1.5  # tuning favours smooth kernels even where f is wavy
# The longest lengthscale in x, over the usual distance. Two samples cannot rule out fine detail.
LONGEST_WITH_ONE, LONGEST_WITH_TWO = 0.5, 0.25
INSTRUMENT_RANK, PULL_RANK, PULL_LENGTHSCALE = 50, 40, 1.5  # stage I's kernels are smooth
STAGE_ONE_TOLERANCE = 1e-3  # of their variance; finer detail is mostly noise
TUNED_FACTORS = 3  # the slowest, which have most of what the instruments predict
NEGLIGIBLE_DIRECTION = 1e-3  # what survives shrinkage so faintly needs no jackknife
# An interaction's least variance, or this share of the noise if less: confounding may cancel it.
LEAST_INTERACTION, HIDDEN_SHARE = 0.002, 0.05
LEAST_CURVATURE_WITH_TWO = 0.05  # no row has both y and x, so no plain regression shows f's bends
LEAST_AGREEMENT = 0.8  # of a group, that a rule must place rightly in the other sample
