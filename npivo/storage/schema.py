"""Version 2 of the saved format: every record that a file may hold, and its fields by name.

Tags and listed names are the format. A class may move or be renamed. To add a field, give it a
default that suits older files, and list it here. Any other change needs a new version.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from npivo import kernels
from npivo.arrays import Floats
from npivo.curve import nodes
from npivo.curve.stored import StoredCurve
from npivo.data import design
from npivo.data.encoder import Encoder
from npivo.data.expressions import Expression
from npivo.data.index import PlainIndex
from npivo.diagnostics.records import Diagnostics, Effects, HypothesisTest, InstrumentStrength
from npivo.inference.doses import DoseTable
from npivo.inference.saved import Tables
from npivo.rows.block import Block
from npivo.rows.dependence import Dependence
from npivo.schema import Schema, Variable

VERSION = 2


@dataclass(frozen=True)
class SavedRows:
    block: Block
    index: PlainIndex | None  # None where the block is a sample from a Dask frame
    outcomes: Block | None  # stage II's own sample, if it has one
    outcome_dependence: Dependence | None


@dataclass(frozen=True)
class SavedFit:
    model: str
    settings: dict[str, Any]  # keywords of the model's `fit`, apart from the covariance's
    encoder: Encoder
    count: int
    outcome_count: int | None  # with two samples
    dropped: int
    dependence: Dependence
    notes: tuple[str, ...]
    curve: StoredCurve
    tables: Tables
    grids: dict[str, Floats]  # the default doses, by continuous treatment
    dose_responses: tuple[DoseTable, ...]
    rows: SavedRows | None
    advice: str  # a warning for whoever loads the fit
    singletons: int = 0


RECORDS: dict[str, tuple[type, str]] = {
    "saved fit": (
        SavedFit,
        "model settings encoder count outcome_count dropped dependence notes curve tables grids "
        "dose_responses rows advice singletons",
    ),
    # The data
    "encoder": (Encoder, "design schema"),
    "formula design": (design.Design, "terms weights missing formula clusters notes"),
    "formula term": (design.FormulaTerm, "part expression"),
    "formula part": (design.Part, "argument noun role stem treatment"),
    "expression": (Expression, "name sources code constants foreign states rowwise absorbs"),
    "schema": (Schema, "y x z o linear absorbed treatments"),
    "variable": (
        Variable,
        "name role kind start width center scale levels low high distinct term support dated "
        "sloped pairs cluster_pairs lone",
    ),
    "dependence": (Dependence, "cov_type clusters maxlags lopsided ways shrinking"),
    "rows": (SavedRows, "block index outcomes outcome_dependence"),
    "block": (Block, "y x z o linear absorbed weights cluster loadings ways"),
    "index": (PlainIndex, "names dtypes levels"),
    # The results
    "tables": (
        Tables,
        "covariance lengthscales effects estimand diagnostics influence other_effects "
        "within_levels",
    ),
    "effects": (Effects, "estimates covariance weakness df"),
    "diagnostics": (
        Diagnostics,
        "strength linearity exogeneity overidentification heterogeneity ols linear_2sls "
        "weak_instruments remark instruments reduced_form first_stages",
    ),
    "hypothesis test": (HypothesisTest, "name null statistic pvalue df reason caveat"),
    "instrument strength": (InstrumentStrength, "term f_statistic pvalue partial_r2 directions"),
    "dose response": (DoseTable, "treatment slope averages own_variance"),
    # The curve
    "curve": (StoredCurve, "columns coefficients level variance scatter"),
    "constant": (nodes.Constant, "number"),
    "input": (nodes.Input, "role columns"),
    "level table": (nodes.LevelTable, "starts table power"),
    "select": (nodes.Select, "of columns"),
    "stack": (nodes.Stack, "parts"),
    "affine": (nodes.Affine, "of weights shift"),
    "sum": (nodes.Sum, "left right"),
    "product": (nodes.Product, "left right"),
    "kernel at landmarks": (nodes.KernelAt, "of kernel landmarks"),
    "spline": (nodes.Spline, "of knots values bends"),
    "clip": (nodes.Clip, "of low high"),
    "exp": (nodes.Exp, "of"),
    "cosine": (nodes.Cosine, "of"),
    "step": (nodes.Step, "of thresholds"),
    "gaussian kernel": (kernels.Gaussian, "lengthscale"),
    "matern kernel": (kernels.Matern, "lengthscale nu"),
    "linear kernel": (kernels.Linear, ""),
}
_TAGS = {kind: tag for tag, (kind, _) in RECORDS.items()}


def describe(record: object) -> tuple[str, dict[str, Any]]:
    if (tag := _TAGS.get(type(record))) is None:
        raise TypeError(f"{type(record)} is neither plain data nor listed in {__name__}")
    return tag, {name: getattr(record, name) for name in RECORDS[tag][1].split()}


def build(tag: str, fields: dict[str, Any]) -> Any:
    if tag not in RECORDS:
        raise ValueError(f"it holds an unknown record, {tag!r}, which a later npivo may know")
    kind, names = RECORDS[tag]
    if unknown := sorted(fields.keys() - names.split()):
        raise ValueError(f"its {tag} has unknown fields, {unknown}, which a later npivo may know")
    return kind(**fields)
