"""The summaries' notes, less the rows, ids and rare codes that some of them name.

Only a note of a known form passes, so that a new one cannot leak before someone has looked at it.
"""

import re
from collections.abc import Iterable

from donorpool.errors import counted

_COUNT = r"[\d,]+"
_WHOLE = (
    "Useless for predicting ",
    "The catch-all class, ",
    rf"{_COUNT} values? imputed by an earlier run ",
    "Out of scope, and left as found: ",
    "Not applicable, and left as found: ",
    "No donor suited ",
    rf"{_COUNT} recipients? had none of the columns ",
    "The formula has no result ",
    "Left empty and flagged, ",
    rf"{_COUNT} given values? stayed ",
    "Used, though they look like ids: ",
    "Left out as ",
    "Pairwise deletion ",
    rf"Only {_COUNT} rows? (is|are) complete",
    "EM did not converge",
    rf"{_COUNT} resamples? gave no tree",
    "Skewed, so modelled ",
    "Some variables are opposed",
    "Values can be negative, ",
    "Some replicates gave no tree",
    "Cases A and B ",
    "Formulas are read, ",
)
_REWORDED = {
    rf"({_COUNT} gaps? ha(?:s|ve) a code in '.*?' unlike any respondent's), such as .*": r"\1.",
    rf"({_COUNT} large cells? (?:is|are) mostly imputed), above all:.*": r"\1. See the text summary.",
    rf"Extrapolated: only {_COUNT} of the ({_COUNT}) records with .*": (
        r"Values were extrapolated to a part of the file, of \1 records, in which next to nobody reports one."
    ),
    rf"(Passed through, not as records: {_COUNT} blank (?:rows? or footnotes?|lines?)).*": r"\1.",
}


def safe_notes(notes: Iterable[str]) -> list[str]:
    """The notes that may be shown, and a count of the others.

    >>> safe_notes(["1 gap has a code in 'job' unlike any respondent's, such as 'Mayor'.", "Row 7 is odd."])
    ["1 gap has a code in 'job' unlike any respondent's.", 'The text summary has 1 further note.']
    """
    passed = [_passed(note) for note in notes]
    held = passed.count(None)
    further = [f"The text summary has {counted(held, 'further note')}."] * bool(held)
    return [*dict.fromkeys(filter(None, passed)), *further]


def _passed(note: str) -> str | None:
    for form, wording in _REWORDED.items():
        if found := re.fullmatch(form, note, re.S):
            return found.expand(wording)
    return note if any(re.match(start, note) for start in _WHOLE) else None
