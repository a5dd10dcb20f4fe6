"""`evaluate`, which compares ways to form imputation classes by cross-validation."""

from donorpool._util.names import Names
from donorpool.api.evaluation import Evaluation
from donorpool.evaluation.candidates import Candidates
from donorpool.evaluation.cross_validation import cross_validate
from donorpool.evaluation.holdout import Holdout
from donorpool.io.opening import Data
from donorpool.io.reading import Missing, Reading
from donorpool.spec.job import Job, Step
from donorpool.spec.setting import documents_settings_of


@documents_settings_of(Job)
def evaluate(
    data: Data,
    target: Names,
    *,
    by: Names = None,
    within: Names = None,
    id: str | None = None,
    weight: str | None = None,
    methods: Candidates = (),
    holdout: Holdout | None = None,
    domain: Names = None,
    seed: int = 0,
    where: str | None = None,
    missing: Missing = None,
    not_applicable: Missing = None,
    reading: Reading | None = None,
) -> Evaluation:
    """Rank ways to form imputation classes by how well they predict reported values that are hidden.

    Four methods are always compared: no classes, plain cells, Langlet's method and learned classes. In each
    round, their classes are rebuilt without the hidden values.

    Args:
        data: A table or a file's path.
        target: The one column whose values are hidden and predicted.
        methods: Further methods to compare, in a list or by name. Each is a method's settings, a `Grouping`
            or `Classes`. Saved classes are replayed and not rebuilt, so they must come from other data.
        holdout: How values are hidden. By default, each round hides a fifth of them at random.
        domain: Columns for whose levels the bias is also reported. By default they are those of `within`.
        seed: The same data and seed hide the same values.
        {settings}

    Returns:
        The ranking of the methods, their bias by domain, and their calibration.

    Raises:
        SettingsError: If the settings contradict each other or the table's columns, or if saved classes seem
            to have been built from this same table.
        FileError: If a file cannot be read.
        DataError: If a value cannot be used as it stands, or there are too few respondents to hide some.
        NoDonorsError: If no record in scope reports the target.

    Example:
        >>> import polars as pl
        >>> import donorpool as dp
        >>> stays = pl.DataFrame({"ward": ["birth", "stroke"] * 50, "age": [0, 70] * 50})
        >>> dp.evaluate(stays, "age", by="ward").table["method"].last()
        'no classes'
    """
    job = Job(
        Step(target),
        by=by,
        within=within,
        id=id,
        weight=weight,
        seed=seed,
        where=where,
        missing=missing,
        not_applicable=not_applicable,
        reading=reading,
    )
    return Evaluation(**vars(cross_validate(data, job, methods, holdout or Holdout(), domain)))
