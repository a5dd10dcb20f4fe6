"""Write reference.md from the docstrings and signatures of donorpool's public names.

Run `python docs/make_reference.py` after changing one of them. The docstrings are read at run time, because
those that describe a job's settings are completed on import.
"""

import inspect
import re
from annotationlib import Format, get_annotations
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from docstring_parser import Docstring, DocstringStyle, parse

import donorpool

PAGE = Path(__file__).with_name("reference.md")
SUBJECTS = {
    "Imputing": "impute run Imputation Step Draw Reading",
    "Imputation classes": "build_classes Classes Learned Langlet Scores KMeans Cells Grouping",
    "Estimating": "estimate pool Design",
    "Evaluating": "evaluate Evaluation Holdout",
    "Clustering variables": "cluster_variables Tree Comparison fit_normal NormalModel fill Filled "
    "ampute Amputation study Study Factors Population",
    "Errors": "DonorpoolError SettingsError FileError DataError NoDonorsError RuleError ExtrapolationError",
}
INTRODUCTION = """\
# Reference

<!-- make_reference.py writes this page. Edit the docstrings, and then run it. -->

This page describes every public name of the package `donorpool`. In a return type, `Frame` and `Series` are
a table and a column from the same library as the input, and `Floats` and `Ints` are NumPy arrays."""
WIDTH = 100  # A longer signature is written with one parameter to a line.


def docstring_of(documented: Any) -> Docstring:
    return parse(documented.__doc__ or "", DocstringStyle.GOOGLE)


def is_result(cls: type) -> bool:
    """Return whether users get this class's instances from a function, and so never call it."""
    return cls.__module__.startswith("donorpool.api.")


def members_of(cls: type) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the functions behind a class's public properties and methods, inherited ones included."""
    properties = {}
    methods = {}
    for name, member in inspect.getmembers_static(cls):
        if name.startswith("_") or hasattr(Exception, name):
            continue
        if isinstance(member, property):
            properties[name] = member.fget
        elif isinstance(member, cached_property):
            properties[name] = member.func
        elif inspect.isfunction(member) or isinstance(member, classmethod | staticmethod):
            methods[name] = getattr(cls, name)
    return properties, methods


def parameters_of(function: Any) -> list[inspect.Parameter]:
    """Return a function's public parameters without their annotations, which name private aliases."""
    parameters = inspect.signature(function, annotation_format=Format.STRING).parameters
    public = [name for name in parameters if name != "self" and not name.startswith("_")]
    return [parameters[name].replace(annotation=inspect.Parameter.empty) for name in public]


def return_type(function: Any) -> str:
    return get_annotations(function, format=Format.STRING).get("return", "")


def heading(name: str) -> str:
    """Return a public name's heading. Its anchor must tell `study` from `Study`, though it ignores case."""
    return f"class `{name}`" if name[0].isupper() else f"function `{name}`"


def link(name: str, text: str = "") -> str:
    anchor = heading(name).replace("`", "").replace(" ", "-").lower()
    return f"[{text or f'`{name}`'}](#{anchor})"


def prose(text: str | None) -> str:
    """Return text as Markdown, with each paragraph on one line and the names of public classes linked."""
    unwrapped = re.sub(r"(?<!\n)\n(?!\n) *", " ", (text or "").strip())
    classes = "|".join(name for name in donorpool.__all__ if name[0].isupper())
    return re.sub(rf"`({classes})(\(\.\.\.\))?`", lambda match: link(match[1], match[0]), unwrapped)


def bullets(title: str, entries: dict[str, str | None]) -> Iterator[str]:
    if entries:
        yield f"**{title}**"
        yield "\n".join(f"- {prose(f'{term}: {text}')}" for term, text in entries.items())


def signature_block(name: str, function: Any) -> str:
    text = inspect.Signature(parameters_of(function)).format(max_width=WIDTH - len(name))
    returned = "" if inspect.isclass(function) else f" -> {return_type(function)}"
    return f"```py\n{name}{text}{returned}\n```"


def docstring_blocks(documented: Any, parameters_title: str = "Parameters") -> Iterator[str]:
    docstring = docstring_of(documented)
    yield prose(docstring.description)
    yield from bullets(parameters_title, {f"`{p.arg_name}`": p.description for p in docstring.params})
    if docstring.returns:
        yield f"**Returns**\n\n{prose(docstring.returns.description)}"
    yield from bullets("Raises", {f"`{error.type_name}`": error.description for error in docstring.raises})


def example_blocks(documented: Any) -> Iterator[str]:
    for example in docstring_of(documented).examples:
        remark, prompt, code = example.description.partition(">>>")
        yield from ("**Example**", prose(remark), f"```pycon\n{prompt}{code}\n```")


def property_text(getter: Any) -> str:
    docstring = docstring_of(getter)
    errors = [f"Raises `{error.type_name}`: {error.description}" for error in docstring.raises]
    return " ".join(" ".join([docstring.description, *errors]).split())


def entry_blocks(name: str) -> Iterator[str]:
    """Yield the blocks of Markdown that describe one public name."""
    public = getattr(donorpool, name)
    yield f"### {heading(name)}"
    if not inspect.isclass(public):
        yield signature_block(name, public)
        yield from docstring_blocks(public)
        yield from example_blocks(public)
        return
    if issubclass(public, Exception):
        yield f"```py\nclass {name}({public.__base__.__name__})\n```"
    elif not is_result(public):
        yield signature_block(name, public)
    yield from docstring_blocks(public, "Attributes" if is_result(public) else "Parameters")
    properties, methods = members_of(public)
    terms = {
        f"`{key}` (`{return_type(getter)}`)": property_text(getter) for key, getter in properties.items()
    }
    yield from bullets("Properties", terms)
    yield from example_blocks(public)
    for key, method in methods.items():
        yield f"#### `{name}.{key}`"
        is_class_method = inspect.ismethod(method)
        yield signature_block(f"{name}.{key}" if is_class_method else key, method)
        yield from docstring_blocks(method)
        yield from example_blocks(method)


def reference_page() -> str:
    contents = [
        f"| [{subject}](#{subject.lower().replace(' ', '-')}) | {', '.join(map(link, names.split()))} |"
        for subject, names in SUBJECTS.items()
    ]
    blocks = [INTRODUCTION, "\n".join(["| Subject | Names |", "|---|---|", *contents])]
    for subject, names in SUBJECTS.items():
        blocks.append(f"## {subject}")
        for name in names.split():
            blocks += entry_blocks(name)
    return "\n\n".join(filter(None, blocks)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference_page(), encoding="utf-8", newline="\n")
