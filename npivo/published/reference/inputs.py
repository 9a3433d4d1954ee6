"""The treatments and the covariates, as they are and through stage II's kernels."""

from __future__ import annotations

from dataclasses import dataclass

from npivo.constants import (
    COVARIATE_MODES,
    LEAST_MODE_SHARE,
    LONGEST_WITH_ONE,
    LONGEST_WITH_TWO,
    MODES,
    MODES_PER_TREATMENT,
    MOST_MODES,
    MOST_SLOPES,
)
from npivo.curve.idioms import inputs
from npivo.curve.nodes import Constant, Node, Stack
from npivo.nuisance.workspace import Workspace
from npivo.published.reference.modes import curved_modes, principal_lines, roughened
from npivo.published.settings import Settings
from npivo.published.units import Units
from npivo.schema import Schema


@dataclass(frozen=True)
class KernelInputs:
    treatments: Node  # centred, with one column an effect
    covariates: Node
    linear: Node
    treatment_modes: Node
    covariate_lines: Node
    covariate_modes: Node

    @classmethod
    def of(
        cls, schema: Schema, space: Workspace, settings: Settings, units: Units, two_samples: bool
    ) -> KernelInputs:
        x, o, linear = inputs(schema, "x", "o", "linear")
        layout, sample = space.layout, space.sample
        longest = LONGEST_WITH_TWO if two_samples else LONGEST_WITH_ONE
        kernel_x = roughened(settings.kernel_x, longest * units.x.usual_distance)
        kernel_o = roughened(settings.kernel_o, units.o.usual_distance)
        count = min(MODES + MODES_PER_TREATMENT * len(schema.x), MOST_MODES)
        share = max(MOST_SLOPES // len(layout.x), 1)
        return cls(
            x[layout.treatment_columns] - layout.treatment_means,
            o,
            linear,
            curved_modes(kernel_x, units.x.of_node(x), sample, count),
            principal_lines(o, sample, share),
            curved_modes(
                kernel_o, units.o.of_node(o), sample, min(COVARIATE_MODES, share), LEAST_MODE_SHARE
            ),
        )

    @property
    def controls(self) -> Node:
        return Stack((Constant(1.0), self.covariates, self.linear))

    @property
    def points(self) -> Node:
        """As `Layout.points` begins."""
        return Stack((self.treatments, self.covariates))

    @property
    def factors(self) -> Node:
        """The functions of x that stage I predicts."""
        return Stack((self.treatments, self.treatment_modes))

    @property
    def moderators(self) -> Node:
        """The functions of o that multiply them."""
        return Stack((Constant(1.0), self.covariate_lines, self.covariate_modes))
