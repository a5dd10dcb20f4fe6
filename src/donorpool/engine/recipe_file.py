"""Opening a recipe or a manifest, and checking all that can be checked before its job runs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from donorpool.engine.manifest import Manifest, decode_manifest
from donorpool.errors import FileError, SettingsError, quoted
from donorpool.spec.job import Job
from donorpool.spec.recipe import decode_recipe, job_of, located


@dataclass(frozen=True)
class RecipeFile:
    """What a recipe or a manifest asks for. `outputs` are by role, such as "file" or "audit"."""

    job: Job
    data: Path
    outputs: dict[str, Path]
    manifest: Manifest | None


def open_recipe(path: Path, data: Path | None, settings: Mapping[str, Any], into: Path | None) -> RecipeFile:
    """Read a recipe, with another input, other `settings` or another folder for its outputs, if given."""
    label = quoted(path)
    folder = path.expanduser().parent
    try:
        text = path.expanduser().read_bytes().removeprefix(b"\xef\xbb\xbf")
    except OSError as error:
        raise FileError(f"{label} cannot be opened ({error.strerror}). Check the path.") from None
    manifest = decode_manifest(text, label) if text.lstrip().startswith(b"{") else None
    recipe = decode_recipe(text, label) if manifest is None else manifest.recipe
    changes = {name: value for name, value in settings.items() if value is not None}
    if manifest is not None and (changes or data is not None):
        raise SettingsError(
            "A manifest repeats a run as it was. To change it, give the recipe or options that made it."
        )
    job = replace(job_of(recipe, folder, label), **changes)
    outputs = {
        role: located(name, folder) if into is None else into / Path(name).name
        for role, name in msgspec.structs.asdict(recipe.output).items()
        if name
    }
    return RecipeFile(job, data or located(recipe.input, folder), outputs, manifest)
