"""Notes: remarks on a run that need a person's attention, each with a form that is safe to publish."""

from collections.abc import Iterable
from typing import Self

from donorpool.errors import counted


class Note(str):
    """A remark for the text summary, which may name a row, an id or a rare code.

    A report is passed around, so it shows only a note's `publishable` wording, and withholds a note that has
    none. A new note therefore cannot disclose a respondent unless its author says that it is safe.

    Attributes:
        publishable: The wording for a report, or None if a report must withhold the note.
        routine: Whether it only records something that was asked for, and so needs no attention.

    >>> note = Note("Row 7 is blank.", publishable="1 row is blank.")
    >>> print(note, note.publishable)
    Row 7 is blank. 1 row is blank.
    """

    publishable: str | None
    routine: bool

    def __new__(cls, text: str, *, publishable: str | None = None, routine: bool = False) -> Self:
        note = super().__new__(cls, text)
        note.publishable = publishable
        note.routine = routine
        return note

    @classmethod
    def safe(cls, text: str, *, routine: bool = False) -> Self:
        """A note that discloses nothing about any respondent, so that a report may show all of it."""
        return cls(text, publishable=text, routine=routine)


def for_publication(notes: Iterable[Note]) -> list[Note]:
    """Each note's publishable wording once, followed by a count of the notes that were withheld.

    >>> for_publication([Note("Row 7 is odd."), Note("Row 8 is blank.", publishable="1 row is blank.")])
    ['1 row is blank.', 'The text summary has 1 further note.']
    """
    notes = list(notes)
    shown = [Note.safe(note.publishable, routine=note.routine) for note in notes if note.publishable]
    if withheld := len(notes) - len(shown):
        shown.append(Note.safe(f"The text summary has {counted(withheld, 'further note')}."))
    return list(dict.fromkeys(shown))
