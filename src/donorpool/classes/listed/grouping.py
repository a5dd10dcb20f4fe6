"""Imputation classes that an office supplies, as a table that gives the class of each code."""

import numpy as np

from donorpool._util.arrays import first_members
from donorpool.classes.cells import CellTable
from donorpool.classes.listed.cell_scores import CellScores, fit_of
from donorpool.classes.listed.langlet import special_groups
from donorpool.classes.listed.listing import centres_of, look_up, values_of
from donorpool.classes.training import DraftClasses, Training
from donorpool.dataset.records import Records
from donorpool.errors import DataError, SettingsError, listed, quoted
from donorpool.io.reading import Reading
from donorpool.spec.methods import Grouping, Langlet, Scores
from donorpool.spec.saved_classes import Auxiliary, ListRule, Pooling


def draft_grouping(
    training: Training, cells: CellTable, auxiliaries: list[Auxiliary], method: Grouping
) -> DraftClasses:
    """Reads the classes from a table. The codes that the table lacks form one more class.

    The R² covers the cells that Langlet's method would cluster, so that the two can be compared.
    """
    rule, names = _read_grouping(training, cells, method)
    labels = look_up(cells, rule)
    scorer = CellScores(training, cells, Scores())
    if (labels == rule.otherwise).all():
        raise DataError(
            f"No value of {listed(rule.columns)} is in the grouping. Check that it spells codes as the data "
            "does, leading zeros included."
        )
    row = cells.crossed(rule.columns)
    first_cell = first_members(row)
    sizes = scorer.target.merged(row, len(first_cell)).sizes
    scores = scorer.of(row, len(first_cell))
    _, ordinary = special_groups(cells, training.plan.by, method.special)
    large = (sizes >= Langlet.min_observations) & ordinary[first_cell]
    points = np.column_stack(list(scores.values()))[large]
    fit = fit_of(list(scores), points, sizes[large], labels[first_cell[large]]) if large.any() else None
    centres = centres_of(training, cells, labels, len(names))
    return DraftClasses(
        cells, auxiliaries, rule, centres, Pooling(int(method.min_donors)), names=names, fit=fit
    )


def _read_grouping(
    training: Training, cells: CellTable, method: Grouping
) -> tuple[ListRule, list[str | None]]:
    """Returns the office's table as a rule, and the names of its classes."""
    plan = training.plan
    if not plan.by:
        raise SettingsError("A grouping needs the column that it groups. Name it in by.")
    table = Records(method.table, plan.by).table
    columns = [name for name in (*plan.by, *plan.within) if table.find(name)]
    others = [name for name in table.names if name.strip() and name not in map(table.find, columns)]
    if method.column is None and len(others) != 1:
        raise SettingsError(
            f"The grouping in {table.label} needs one column of classes, and has {listed(others) or 'none'}. "
            "Name it with --grouping-column (Python: Grouping(column=))."
        )
    class_column = method.column or others[0]
    exact = [name for name in columns if name in training.declared.exact or name in plan.within]
    records = Records(method.table, [*columns, class_column], reading=Reading(exact=exact))
    classes = records.column(class_column, "by")
    if not classes.known.all():
        place = records.place(int(classes.known.argmin()))
        raise DataError(f"In {place}, the class is empty. Give each row one.")
    codes = [records.column(name, "by", cells.columns[name].form) for name in columns]
    rows = CellTable.of(codes, records.size)
    numbers = classes.codes[first_members(rows.of_record)]
    if (clash := numbers[rows.of_record] != classes.codes).any():
        row = int(clash.argmax())
        raise DataError(
            f"In {records.place(row)}, {rows.describe(int(rows.of_record[row]))} is in "
            f"{quoted(classes.labels[int(classes.codes[row])])}, and elsewhere in another. Keep one row."
        )
    listing = []
    patterns = []
    for values, number in zip(values_of(rows, columns, np.arange(rows.size)), numbers.tolist(), strict=True):
        if values[0] is not None and values[0].endswith("*"):
            patterns.append((values[0], number))
        else:
            listing.append((values, number))
    if patterns and len(columns) > 1:
        raise DataError(
            f"The grouping in {table.label} has prefixes and several columns. List its codes in full."
        )
    return ListRule(columns, listing, patterns, otherwise=classes.size), [*classes.labels[1:], "not listed"]
