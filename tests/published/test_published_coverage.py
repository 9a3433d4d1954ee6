"""Short versions of benchmarks/two_sample_coverage.py, with the kernels given to save time."""

import pytest

from benchmarks.two_sample_coverage import simulate
from npivo.kernels import Gaussian, Matern

DRAWS = 30
QUICK = {"kernel_z": Matern(2.0), "kernel_o1": Matern(2.0), "kernel_o": Gaussian(1.0), "rank": 30}


@pytest.mark.parametrize(
    ("case", "samples"),
    [("small stage I", 2), ("small stage II", 2), ("cluster", 2), ("oversmoothed", 1)],
)
def test_intervals_cover_and_errors_match_the_spread(case, samples):
    figures = simulate(case, samples, DRAWS, 600, kernel_x=Gaussian(1.0), **QUICK)
    # A true 95% interval misses more than 5 of 30 draws 0.3% of the time. The spread is known to
    # 13%, and the standard error also holds an allowance for bias.
    assert figures["effect covered"] >= 25 / DRAWS
    assert 0.7 < figures["standard error"] / figures["spread"] < 1.7
    assert figures["curve covered"] > 0.9
