"""Running a recipe, or repeating a run from its manifest."""

from pathlib import Path
from typing import Any

import msgspec

from donorpool.api.classes import FilePath
from donorpool.api.impute import impute
from donorpool.api.result import Imputation
from donorpool.engine.manifest import Manifest
from donorpool.errors import DataError, FileError, SettingsError, quoted
from donorpool.io.output import check_destinations, check_table_name
from donorpool.report.pages.page import check_report_name
from donorpool.spec.recipe import arguments, decoded


def run(
    recipe: FilePath,
    *,
    data: FilePath | None = None,
    period: str | None = None,
    into: FilePath | None = None,
    imputations: int | None = None,
    write: bool = True,
) -> Imputation:
    """Do the job in a TOML recipe and write its outputs, or repeat the one in a JSON manifest.

    Args:
        data: A file to fill instead of the recipe's `input`.
        period: A label instead of the recipe's `period`.
        into: A folder for the outputs, which keep their names.
        imputations: A number instead of the recipe's.
        write: Whether to write the outputs at all.
    """
    path, label = Path(recipe).expanduser(), quoted(Path(recipe))
    try:
        text = path.read_bytes()
    except OSError as error:
        raise FileError(f"{label} cannot be opened ({error.strerror}). Check the path.") from None
    manifest = Manifest.decoded(text, label) if text.lstrip(b"\xef\xbb\xbf \r\n")[:1] == b"{" else None
    job = manifest.recipe if manifest else decoded(text, label)
    changes = {
        name: value
        for name, value in (("data", data), ("period", period), ("imputations", imputations))
        if value is not None
    }
    if manifest and changes:
        raise SettingsError(
            "A manifest repeats a run as it was. To change it, give the recipe or options that made it."
        )
    call: dict[str, Any] = arguments(job, path.parent, label) | changes

    named = {
        role: Path(name).expanduser()
        for role, name in msgspec.structs.asdict(job.output).items()
        if name and write
    }
    outputs = {role: Path(into, own.name) if into else path.parent / own for role, own in named.items()}
    check_destinations(list(outputs.values()), [path, Path(call["data"])])
    if "report" in outputs:
        check_report_name(outputs["report"])
    for role in outputs.keys() - {"manifest", "report"}:
        check_table_name(outputs[role], None if role in ("audit", "long") else Path(call["data"]))
    if manifest:
        manifest.check_inputs(path.parent)

    result = impute(**call)
    if manifest and result.manifest(path, {}).result != manifest.result:
        versions = ", ".join(f"{name} {version}" for name, version in manifest.software.items())
        raise DataError(
            f"The run in {label} now gives other values, so nothing was written. Check that the manifest "
            f"is unedited, and repeat it with {quoted(versions)}."
        )
    result.save(outputs.pop("file", None), **outputs)
    return result
