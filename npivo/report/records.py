"""The dataclasses that a saved fit may hold, each under a tag that is part of the file format.

A class may move or be renamed, but its tag and its fields' names may not; a new field needs a
default. Any other change raises `archive.VERSION`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from npivo import kernels
from npivo.data import design, expressions
from npivo.data.build import Encoded
from npivo.data.dataset import Dataset
from npivo.data.encoder import Encoder
from npivo.data.index import PlainIndex
from npivo.data.partitions import Local
from npivo.data.rows import Block, Dependence
from npivo.data.schema import Schema, Variable
from npivo.default.curve import TunedCurve
from npivo.default.design import Design, Probes
from npivo.default.embedding import Embedding
from npivo.default.features import Features, Modes, Product
from npivo.default.index import KernelSum, Location, Trend
from npivo.default.layout import Layout
from npivo.default.overlap import Overlap
from npivo.default.stage_two import Posterior
from npivo.default.tuned_fit import TunedFit
from npivo.default.warp import Warp
from npivo.diagnostics.records import Diagnostics, Effects, HypothesisTest, InstrumentStrength
from npivo.fit import Fit, Lengthscale
from npivo.gp.block_priors import Prior
from npivo.gp.splines import Waves
from npivo.gp.terms import Bumps, Term
from npivo.published.basis import Basis
from npivo.published.curve import Expansion, PublishedCurve
from npivo.published.design import ReferenceDesign
from npivo.published.fit import PublishedFit
from npivo.published.samples import Sample, Samples
from npivo.published.settings import Settings
from npivo.published.units import Affine, Units
from npivo.rows.sums import LevelEffects


@dataclass(frozen=True)
class SavedFit:
    model_name: str
    dataset: Dataset
    fit: Fit
    outcome_rows: int | None
    known: dict[str, Any]


RECORDS: dict[str, type] = {
    "saved fit": SavedFit,
    # The data
    "dataset": Dataset,
    "encoder": Encoder,
    "formula design": design.Design,
    "formula term": design.Term,
    "formula part": design.Part,
    "expression": expressions.Expression,
    "schema": Schema,
    "variable": Variable,
    "local partition": Local,
    "encoded rows": Encoded,
    "block": Block,
    "index": PlainIndex,
    "dependence": Dependence,
    # What has been computed from the fit
    "diagnostics": Diagnostics,
    "effects": Effects,
    "hypothesis test": HypothesisTest,
    "instrument strength": InstrumentStrength,
    "lengthscale": Lengthscale,
    # KernelIV and KernelProximal
    "tuned fit": TunedFit,
    "tuned curve": TunedCurve,
    "posterior": Posterior,
    "prior": Prior,
    "design": Design,
    "probes": Probes,
    "features": Features,
    "product": Product,
    "modes": Modes,
    "waves": Waves,
    "embedding": Embedding,
    "location": Location,
    "trend": Trend,
    "kernel sum": KernelSum,
    "warp": Warp,
    "kernel term": Term,
    "bumps": Bumps,
    "layout": Layout,
    "overlap": Overlap,
    "level effects": LevelEffects,
    # Kernel2SLS
    "published fit": PublishedFit,
    "published curve": PublishedCurve,
    "published expansion": Expansion,
    "published reference design": ReferenceDesign,
    "published basis": Basis,
    "published samples": Samples,
    "published sample": Sample,
    "published settings": Settings,
    "published units": Units,
    "published affine map": Affine,
    "gaussian kernel": kernels.Gaussian,
    "matern kernel": kernels.Matern,
    "linear kernel": kernels.Linear,
}
