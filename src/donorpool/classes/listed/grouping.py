"""An office's own table from codes to classes."""

import numpy as np
import polars as pl

from donorpool._util.arrays import first_members
from donorpool.classes.cells import CellTable
from donorpool.classes.listed.cell_scores import CellScores, fit_of
from donorpool.classes.listed.langlet import special_groups
from donorpool.classes.listed.listing import centres_of, look_up, values_of
from donorpool.classes.training import Draft, Training
from donorpool.dataset.records import Records
from donorpool.errors import DataError, SettingsError, listed, quoted
from donorpool.io.reading import Reading
from donorpool.spec.methods import Grouping, Langlet, Scores
from donorpool.spec.saved_classes import Auxiliary, Listed, Pooling


def draft_grouping(
    training: Training, cells: CellTable, auxiliaries: list[Auxiliary], method: Grouping
) -> Draft:
    """Codes that the table lacks share a catch-all. The R² is Langlet's, over cells large enough to score."""
    rule, names = _read(training, cells, method)
    labels, scores = look_up(cells, rule), CellScores(training, cells, Scores())
    if (labels == rule.otherwise).all():
        raise DataError(
            f"No value of {listed(rule.columns)} is in the grouping. Check that it spells codes as the data "
            "does, leading zeros included."
        )
    unit = cells.crossed(rule.columns)
    count = int(unit.max()) + 1
    sizes, found = scores.target.merged(unit, count).sizes, scores.of(unit, count)
    _, ordinary = special_groups(cells, training.roles.by, method.special)
    large = (sizes >= Langlet.min_observations) & ordinary[first_members(unit)]
    points = np.column_stack(list(found.values()))[large]
    return Draft(
        cells=cells,
        auxiliaries=auxiliaries,
        rule=rule,
        centres=centres_of(training, cells, labels, len(names)),
        pooling=Pooling(min_donors=int(method.min_donors)),
        names=names,
        fit=fit_of(list(found), points, sizes[large], labels[first_members(unit)[large]])
        if large.any()
        else None,
    )


def _read(training: Training, cells: CellTable, method: Grouping) -> tuple[Listed, list[str | None]]:
    known = [*training.roles.by, *training.roles.within]
    if not training.roles.by:
        raise SettingsError("A grouping needs the column that it groups. Name it in by.")
    table = Records(method.table, training.roles.by).table
    columns = [name for name in known if table.find(name)]
    others = [name for name in table.names if name.strip() and name not in map(table.find, columns)]
    if method.column is None and len(others) != 1:
        raise SettingsError(
            f"The grouping in {table.label} needs one column of classes, and has {listed(others) or 'none'}. "
            "Name it with --grouping-column (Python: Grouping(column=))."
        )
    exact = [name for name in columns if name in training.declared.exact or name in training.roles.within]
    records = Records(method.table, [*columns, method.column or others[0]], reading=Reading(exact=exact))
    classes = records.column(method.column or others[0], "by")
    if not classes.known.all():
        raise DataError(
            f"In {records.place(int(classes.known.argmin()))}, the class is empty. Give each row one."
        )
    rows = CellTable.of(
        [records.column(name, "by", cells.columns[name].form) for name in columns], records.size
    )
    number = classes.codes[first_members(rows.of_record)]
    if (clash := number[rows.of_record] != classes.codes).any():
        row = int(clash.argmax())
        raise DataError(
            f"In {records.place(row)}, {rows.describe(int(rows.of_record[row]))} is in "
            f"{quoted(classes.labels[int(classes.codes[row])])}, and elsewhere in another. Keep one row."
        )
    entries = list(zip(values_of(rows, columns, np.arange(rows.size)), number.tolist(), strict=True))
    starred = (
        pl.Series([values[0] for values, _ in entries], dtype=pl.String).str.ends_with("*").fill_null(False)
    )
    if starred.any() and len(columns) > 1:
        raise DataError(
            f"The grouping in {table.label} has prefixes and several columns. List its codes in full."
        )
    rule = Listed(
        columns=columns,
        cells=[entry for entry, star in zip(entries, starred, strict=True) if not star],
        patterns=[(str(values[0]), n) for (values, n), star in zip(entries, starred, strict=True) if star],
        otherwise=classes.size,
    )
    return rule, [*classes.labels[1:], "not listed"]
