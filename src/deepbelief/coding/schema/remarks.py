"""What a ``DataWarning`` says about the training columns, and about new rows."""

import numpy as np

from deepbelief.coding.cells import text
from deepbelief.coding.schema.columns import Columns
from deepbelief.messages import either, listing, quoted
from deepbelief.rows.views import Cells, any_cell, take

_NOTABLE_SHARE = 0.1
"""A few strange cells are to be expected. This share of a column's cells is not."""

_SAMPLE_CELLS, _MOST_NAMED = 2**17, 8


def on_training(columns: Columns) -> list[str]:
    """What was left out, or read in a way that the user may not expect."""
    remarks, labels = [], columns.labels
    declaring = either("columns=", "--number or --category")
    for reason, sentence in (
        ("identifier", f"Left out as identifiers: {{}} ({declaring} overrides that)."),
        ("empty", "Left out as empty: {}."),
    ):
        if names := [labels[i] for i, c in columns.described.items() if c.left_out == reason]:
            remarks.append(sentence.format(listing(names)))
    strays = [
        f"{quoted(labels[index])} because of {quoted(column.spelling.stray, 40)}"
        for index, column in columns.described.items()
        if column.spelling.stray
    ]
    if strays:
        remarks.append(f"Read as text, though most cells are values: {_some(strays)}.")
    special = [
        f"{shown(columns, index, value)} in {quoted(labels[index])}"
        for index, values in (columns.profile.special.items() if columns.profile else ())
        for value in values
    ]
    if special:
        remarks.append(
            f"Very common and far from the other values, so learned as a case of its own: "
            f"{_some(special)} (if it stands for a gap, declare it with "
            f"{either('missing=', '--missing')})."
        )
    return remarks


def shown(columns: Columns, index: int, cell: float) -> str:
    """A cell as its column would spell it."""
    column = columns[index]
    if column.kind == "number" and not column.spelling.unit:
        return f"{cell:.12g}"
    return text.write(column.values(np.array([cell])), column.spelling)[0].as_py()


def _some(items: list[str]) -> str:
    more = len(items) - _MOST_NAMED
    return ", ".join(items[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)


def on_new_rows(columns: Columns, cells: Cells, gaps_expected: bool = False) -> list[str]:
    """The columns that are empty, or unlike anything in training, judged on a sample of rows."""
    profile, n_rows = columns.profile, cells.shape[0]
    if profile is None:
        return []
    stride = -(-n_rows // max(8, min(1000, _SAMPLE_CELLS // columns.count)))
    sample = take(cells, slice(None, None, stride | 1))
    lowest, highest = columns.plausible
    if ((sample >= lowest) & (sample <= highest)).all():
        return []
    strange = (sample < lowest) | (sample > highest)
    for index, values in profile.special.items():
        strange[:, index] &= ~np.isin(sample[:, index], values)
    filled = np.count_nonzero(~np.isnan(sample), axis=0)
    odd = np.flatnonzero(strange.sum(0) >= np.maximum(_NOTABLE_SHARE * filled, 1)).tolist()
    # Gaps that were as common in training could be chance.
    unlikely = np.flatnonzero((filled == 0) & (profile.empty**n_rows < 0.01) & (not gaps_expected))
    found = {
        "Empty in every row": [
            i for i in unlikely.tolist() if not any_cell(lambda x: x == x, cells[:, [i]])
        ],
        "With categories that training never saw": [i for i in odd if i in columns.categories],
        "Far outside the training range": [i for i in odd if i not in columns.categories],
    }
    return [
        f"{title}: {listing([columns.labels[index] for index in indices])}."
        for title, indices in found.items()
        if indices
    ]
