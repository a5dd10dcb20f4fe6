"""Running a recipe, or repeating a run from its manifest."""

from pathlib import Path

from donorpool.api.impute import check_outputs, run_job
from donorpool.api.result import Imputation
from donorpool.engine.audit import audit_of
from donorpool.engine.recipe_file import open_recipe
from donorpool.errors import quoted
from donorpool.io.output import FilePath


def run(
    recipe: FilePath,
    *,
    data: FilePath | None = None,
    period: str | None = None,
    into: FilePath | None = None,
    imputations: int | None = None,
    write: bool = True,
) -> Imputation:
    """Do the job in a TOML recipe and write its outputs, or repeat the run in a JSON manifest.

    Args:
        recipe: The path of the recipe or manifest.
        data: A file to fill instead of the recipe's `input`.
        period: A label to use instead of the recipe's `period`.
        into: A folder for the outputs, which keep their names.
        imputations: A number of imputations to use instead of the recipe's.
        write: Whether to write the outputs at all.

    Returns:
        The result, as `impute` returns it.

    Raises:
        SettingsError: If the recipe is not valid, or a manifest is given with other data or settings.
        FileError: If a file cannot be read or written, or has changed since the manifest was written.
        DataError: If a manifest's run no longer gives the same values. Any error of `impute` may occur too.

    Example:
        >>> from pathlib import Path
        >>> import donorpool as dp
        >>> _ = Path("stays.csv").write_text("sex,age\\nF,31\\nF,\\n")
        >>> _ = Path("job.toml").write_text('input = "stays.csv"\\ntarget = "age"')
        >>> dp.run("job.toml").data["age"].to_list()
        [31, 31]
    """
    path = Path(recipe)
    settings = {"period": period, "imputations": imputations}
    opened = open_recipe(path, Path(data) if data else None, settings, Path(into) if into else None)
    outputs = opened.outputs if write else {}
    check_outputs(outputs, opened.data, [path.expanduser()])
    if opened.manifest is not None:
        opened.manifest.check_inputs(path.expanduser().parent)
    result = run_job(opened.data, opened.job)
    if opened.manifest is not None:
        opened.manifest.check_result(audit_of(result.dataset, result.fills), quoted(path))
    result.save(outputs.pop("file", None), **outputs)
    return result
