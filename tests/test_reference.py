"""The reference page is current, and the docstrings from which it is written are complete."""

import inspect
import re
import runpy
from annotationlib import Format, call_evaluate_function
from dataclasses import is_dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeAliasType, Union, get_args

import pytest

import donorpool as dp

reference = SimpleNamespace(**runpy.run_path(str(Path(__file__).parent.parent / "docs/make_reference.py")))

PUBLIC = {name: getattr(dp, name) for name in dp.__all__}
CLASSES = {
    name: cls for name, cls in PUBLIC.items() if inspect.isclass(cls) and not issubclass(cls, Exception)
}
SETTINGS = {name: cls for name, cls in CLASSES.items() if not reference.is_result(cls)}
# A result's constructor is private, but if it is a dataclass its parameters are public attributes.
DATACLASSES = {name: cls for name, cls in CLASSES.items() if is_dataclass(cls)}
FUNCTIONS = {name: function for name, function in PUBLIC.items() if not inspect.isclass(function)}
PROPERTIES = {}
METHODS = {}
for owner, cls in CLASSES.items():
    properties, methods = reference.members_of(cls)
    PROPERTIES |= {f"{owner}.{name}": getter for name, getter in properties.items()}
    METHODS |= {f"{owner}.{name}": method for name, method in methods.items()}


def each(named):
    return pytest.mark.parametrize("public", named.values(), ids=list(named))


def words(text):
    return set(re.findall(r"\w+", text))


def admits_anything(annotation):
    """Whether a type is `Any`, or is an alias or a union that amounts to it."""
    if isinstance(annotation, TypeAliasType):
        # An alias may subscript a class that is generic only for type checkers, and so have no `__value__`.
        return admits_anything(call_evaluate_function(annotation.evaluate_value, Format.FORWARDREF))
    if isinstance(annotation, Union):
        return any(map(admits_anything, get_args(annotation)))
    return annotation is Any


def test_the_page_is_current():
    committed = reference.PAGE.read_text(encoding="utf-8")
    assert committed == reference.reference_page(), "Run `python docs/make_reference.py`."


@each(PUBLIC | METHODS | PROPERTIES)
def test_the_parser_drops_no_word(public):
    """It would drop an unknown section, and take a word before a colon in `Returns` for a type."""
    text = re.sub(r"(?m)^(Args|Attributes):$", "", public.__doc__)
    assert words(text) <= words(
        " ".join([*reference.docstring_blocks(public), *reference.example_blocks(public)])
    )


def test_every_public_name_is_under_one_subject():
    assert sorted(" ".join(reference.SUBJECTS.values()).split()) == sorted(dp.__all__)


@each(PUBLIC | METHODS | PROPERTIES)
def test_there_is_a_description(public):
    assert reference.docstring_of(public).short_description


@each(FUNCTIONS | SETTINGS | DATACLASSES | METHODS)
def test_every_parameter_is_described(public):
    described = {entry.arg_name for entry in reference.docstring_of(public).params if entry.description}
    parameters = {parameter.name for parameter in reference.parameters_of(public)}
    assert parameters <= described
    # A class may also describe attributes that are not passed to it.
    assert inspect.isclass(public) or parameters == described


@each(FUNCTIONS | METHODS)
def test_what_is_returned_is_described(public):
    assert bool(reference.docstring_of(public).returns) == (reference.return_type(public) != "None")


@each(FUNCTIONS | SETTINGS)
def test_the_errors_are_described(public):
    errors = {error.type_name for error in reference.docstring_of(public).raises}
    assert errors
    assert errors <= set(dp.__all__)


@each(PUBLIC)
def test_there_is_an_example(public):
    assert any(">>>" in example.description for example in reference.docstring_of(public).examples)


@each(FUNCTIONS | METHODS | PROPERTIES)
def test_the_return_type_is_not_any(public):
    assert not admits_anything(eval(reference.return_type(public), inspect.unwrap(public).__globals__))
