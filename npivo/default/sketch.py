"""Second moments of very many rows from a part of them, where that changes no answer that matters.

An estimate needs its first moments from every row. The matrices that scale them are known
well enough from a hundred thousand.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from npivo.arrays import Floats
from npivo.constants import FEWEST_ROWS_TO_SKETCH, SKETCH_ROWS
from npivo.rows.block import Block
from npivo.rows.fold import Columns, Rows
from npivo.rows.sums import Summer, guard_rounding, products_of


def sketch_size(rows: Rows) -> int:
    return round(SKETCH_ROWS * np.sqrt(rows.count))


def sketched_products(
    summer: Summer, columns: Columns, choose_anchors: Callable[[Floats], Floats]
) -> Floats | None:
    """The columns' products: exact with some anchors, and from a sample in what those leave.

    `choose_anchors` takes the sample's products and gives weights on the columns. With the outcome
    and a first fit among them, a solve is one Newton step on all rows from that fit. None means
    that the rows are too few to gain by this, or that absorbed factors need them all.
    """
    rows = summer.rows
    if rows.count < FEWEST_ROWS_TO_SKETCH or summer.levels:
        return None
    sample = Rows.of(rows.sample(sketch_size(rows)))
    rough = products_of(sample, columns) * rows.count / sample.count
    anchors = choose_anchors(rough)
    sizes, directions = np.linalg.eigh(anchors.T @ rough @ anchors)
    distinct = sizes > 1e-13 * sizes[-1]
    anchors = anchors @ directions[:, distinct] / np.sqrt(sizes[distinct])
    (exact,) = rows.sum(partial(_anchor_products, columns, anchors))
    regression = np.linalg.solve(anchors.T @ exact, exact.T)
    left = np.eye(len(rough)) - anchors @ regression
    gram = exact @ regression + left.T @ rough @ left
    return guard_rounding((gram + gram.T) / 2)


def _anchor_products(columns: Columns, anchors: Floats, block: Block) -> tuple[Floats]:
    values = columns(block)
    return (values.T @ (values @ anchors * block.weights[:, None]),)
