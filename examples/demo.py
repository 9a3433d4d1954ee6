"""The README's simulated trial: print the summary, and write a plot to a given path."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import npivo


def true_harvest(nitrogen):
    return 8 - 3 * ((nitrogen - 130) / 100) ** 2


# Farms with poor soil use more nitrogen, and the soil is not recorded.
subsidy, soil, rain, luck = np.random.default_rng(0).uniform(-1, 1, size=(4, 5000))
nitrogen = 120 + 65 * subsidy - 45 * soil
harvest = true_harvest(nitrogen) + 1.5 * soil + rain + luck
farms = pd.DataFrame({"harvest": harvest, "nitrogen": nitrogen, "subsidy": subsidy, "rain": rain})

results = npivo.KernelIV.from_formula("harvest ~ rain + [nitrogen ~ subsidy]", farms).fit()
print(results.summary())

path = Path(sys.argv[1] if len(sys.argv) > 1 else "harvest.png")
path.parent.mkdir(parents=True, exist_ok=True)
figure = Figure(figsize=(6.4, 4.2), layout="constrained")
doses = np.linspace(30, 210, 61)
ax = results.plot(at=doses, compare=True, ax=figure.subplots())
ax.plot(doses, true_harvest(doses), color="black", linewidth=1, label="Truth")
ax.set(title="A simulated trial", xlabel="Nitrogen, kg", ylabel="Mean harvest")
ax.legend(fontsize="small")
figure.savefig(path, dpi=150)
print(f"\nThe simulated trial's curve, beside the truth, is in {path}.")
