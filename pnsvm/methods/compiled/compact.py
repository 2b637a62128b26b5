"""ADMM on a compact copy of the free rows and columns of an LP."""

from typing import Any

import numpy as np

from pnsvm.core.arrays import Floats, Indices, Mask
from pnsvm.core.jit import entry
from pnsvm.methods.compiled.coordinate_descent import DescentState, RowStatistics, run_epoch, shuffle_prefix
from pnsvm.methods.compiled.projection import ProjectionState, project_onto_ball
from pnsvm.methods.compiled.rows import Rows, dot_row


@entry()
def mark_used_columns(rows: Rows, selected: Indices, used: Mask) -> None:
    """Set `used` for the columns in which the `selected` sparse rows have an entry."""
    for row in selected:
        for index in range(rows.indptr[row], rows.indptr[row + 1]):
            used[rows.indices[index]] = True


@entry()
def copy_sparse_rows(rows: Rows, selected: Indices, column_map: Any, last_column: int, copy: Rows) -> None:
    """Copy the `selected` rows through `column_map`. Skip entries mapped to `last_column`, and store 0 there."""
    end = np.uint64(0)
    for new_row, row in enumerate(selected):
        for index in range(rows.indptr[row], rows.indptr[row + 1]):
            column = column_map[rows.indices[index]]
            copy.indices[end] = column
            copy.values[end] = rows.values[index]
            end += np.uint64(column != last_column)  # a branch here would be mispredicted half the time
        copy.indices[end] = last_column
        copy.values[end] = 0.0
        end += np.uint64(1)
        copy.indptr[new_row + 1] = end


@entry()
def fill_offset_column(copy: Rows, w: Floats, products: Floats) -> None:
    """Set each row's last entry to `products[row]` minus the row's product with w."""
    for row in range(len(products)):
        copy.values[copy.indptr[row + 1] - np.uint64(1)] = products[row] - dot_row(copy, row, w)


@entry()
def run_epochs_and_accumulate(
    rows: Rows,
    statistics: RowStatistics,
    state: DescentState,
    projection: ProjectionState,
    q: float,
    penalty: float,
    blocks: Any,
    seeds: tuple[int, int],
    sums: tuple[Floats, Floats, Floats],
) -> None:
    """Run one epoch and one projection per seed in the range, and add each α, w and β to `sums`.

    The rows are stored in random order, so it suffices to shuffle `blocks` of them, which are read twice as fast.
    """
    row_count = len(state.alpha)
    for seed in range(*seeds):
        shuffle_prefix(blocks, len(blocks), seed)
        index = 0
        for block in blocks:
            for row in range(block * row_count // len(blocks), (block + 1) * row_count // len(blocks)):
                state.active[index] = row
                index += 1
        state.gradient_range[0], state.gradient_range[1] = -np.inf, np.inf  # disables shrinking
        run_epoch(rows, statistics, state, row_count, penalty, 0.0)
        project_onto_ball(projection, state.u, statistics.preconditioner, q)
        for total, variable in ((sums[0], state.alpha), (sums[1], projection.w), (sums[2], state.beta)):
            for index in range(len(total)):
                total[index] += variable[index]
