"""What a run tells its user besides the figures. A note is a string to Python users and in JSON."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, Self

from hsimap.core.messages import Message, Reader, from_stored_form, listing, sentences, stored_form

Level = Literal["caution", "note", "credit"]
Audience = Literal["everyone", "analyst"]
_LEVELS: tuple[Level, ...] = ("caution", "note", "credit")


class Note(Message):
    """Something that a run found, followed by any advice about it. It is a string, in Python's words.

    Attributes
    ----------
    finding
        What is so. It names no option and gives no advice, since pages that are handed on may show it too.
    remedy
        What the analyst can do about it. It may be empty, and the client's pages leave it out.
    level
        A ``caution`` is a reason to doubt the map or its figures. A ``note`` says what was assumed or left out.
        A ``credit`` names the source of the data.
    audience
        ``everyone``, or ``analyst`` for a note that is only about how to use hsimap or what to label.
    is_limit
        Whether it bears on the map or its figures. The client's report shows only those findings, so they are in plain
        words. Every caution for everyone is a limit, and so is a note from `limit`.

    Examples
    --------
    >>> from hsimap.core.messages import File, Option
    >>> note = Note("{file} has no CRS.", "Give {crs}.", file=File("data/plots.csv"), crs=Option("crs"))
    >>> note, note.words_for("terminal"), note.words_for("client")
    ('data/plots.csv has no CRS. Give crs=.', 'data/plots.csv has no CRS. Give --crs.', 'plots.csv has no CRS.')
    """

    finding: Message
    remedy: Message
    level: Level
    audience: Audience
    is_limit: bool

    def __new__(
        cls,
        finding: str,
        remedy: str = "",
        level: Level = "note",
        *,
        audience: Audience = "everyone",
        is_limit: bool = False,
        **values: object,
    ) -> Self:
        filled_finding = Message(finding, **values)
        filled_remedy = Message(remedy, **values)
        note = cls.of_parts([sentences(filled_finding, filled_remedy)])
        note.finding = filled_finding
        note.remedy = filled_remedy
        note.level = level
        note.audience = audience
        note.is_limit = audience == "everyone" and (is_limit or level == "caution")
        return note

    def reworded(self, finding: str, remedy: str) -> "Note":
        """A note of the same level, for the same readers, in other words."""
        return Note(finding, remedy, self.level, audience=self.audience, is_limit=self.is_limit)

    def words_for(self, reader: Reader) -> str:
        """The note in one reader's words. The client gets only the finding, and nothing of a note for the analyst."""
        if reader != "client":
            return super().words_for(reader)
        return self.finding.words_for(reader) if self.audience == "everyone" else ""


def caution(finding: str, remedy: str = "", *, audience: Audience = "everyone", **values: object) -> Note:
    return Note(finding, remedy, "caution", audience=audience, is_limit=True, **values)


def limit(finding: str, remedy: str = "", **values: object) -> Note:
    """A note that is no reason for doubt, but that a client needs to read the figures rightly."""
    return Note(finding, remedy, "note", audience="everyone", is_limit=True, **values)


def level_of(note: str) -> Level:
    return note.level if isinstance(note, Note) else "note"


def by_level(notes: Iterable[str]) -> tuple[Note, ...]:
    """Each note once: the cautions first, and the credits last. A plain string counts as the level ``note``."""
    distinct = (note if isinstance(note, Note) else Note(note) for note in dict.fromkeys(notes))
    return tuple(sorted(distinct, key=lambda note: _LEVELS.index(note.level)))


def said_once(notes_by_cube: Mapping[str, Iterable[Note]], noun: str) -> list[Note]:
    """Merge the notes of several cubes that differ only in the cube that they name. The keys are the cubes' names.

    >>> def dropped(cube):
    ...     return [Note("{cube}: dropped 3 bands.", cube=cube)]
    >>> said_once({"a.tif": dropped("a.tif"), "b.tif": dropped("b.tif")}, "line")
    ['Every line: dropped 3 bands.']
    >>> said_once({"a.tif": dropped("a.tif"), "b.tif": dropped("b.tif"), "c.tif": []}, "line")
    ['Each of a.tif, b.tif: dropped 3 bands.']
    """
    alike: dict[str, dict[str, Note]] = {}
    for cube, notes in notes_by_cube.items():
        for note in notes:
            alike.setdefault(_renamed(note, cube, "\0"), {})[cube] = note
    merged = []
    for notes_alike in alike.values():
        cube, note = next(iter(notes_alike.items()))
        if len(notes_alike) == 1:
            merged.append(note)
            continue
        is_about_all = len(notes_alike) == len(notes_by_cube)
        first_word, rest = ("every", noun) if is_about_all else ("each of", listing(notes_alike, 5))
        opens_the_note = _renamed(note, cube, "\0").startswith("\0")
        subject = sentences(first_word.capitalize() if opens_the_note else first_word, rest)
        finding = _renamed(note.finding, cube, subject)
        remedy = _renamed(note.remedy, cube, sentences(first_word, rest))
        merged.append(note.reworded(finding, remedy))
    return merged


def one_of_each_kind(notes_by_cube: Mapping[str, Iterable[Note]]) -> tuple[Note, ...]:
    """Sum up the notes of cubes that were each mapped by themselves, and so each have a report with all their notes.

    Notes are of one kind if they have the same template. Those that differ only in their cube are merged. Of those
    whose figures differ too, the first is shown, and the other cubes are named.
    """
    kinds: dict[str, dict[str, list[Note]]] = {}
    for cube, notes in notes_by_cube.items():
        for note in notes:
            template = note.finding.template
            if template not in kinds:
                kinds[template] = {name: [] for name in notes_by_cube}
            kinds[template][cube].append(note)
    summary = []
    for of_kind in kinds.values():
        first, *others = [cube for cube, notes in of_kind.items() if notes]
        merged = said_once(of_kind, "cube")
        are_alike = len(merged) == len(of_kind[first])
        is_about_all = len(others) + 1 == len(of_kind)
        names_its_cubes = any(_renamed(note, first, "") != note for note in of_kind[first])
        if are_alike and (is_about_all or names_its_cubes):
            summary += merged
            continue
        likewise = Message("Likewise for {cubes}: see their reports.", cubes=listing(others, 3)) if others else ""
        for note in of_kind[first]:
            finding = (
                note.finding if names_its_cubes else Message("{cube}: {finding}", cube=first, finding=note.finding)
            )
            summary.append(note.reworded(finding, sentences(note.remedy, likewise)))
    return by_level(summary)


def with_name_replaced(note: Note, old_name: str, new_name: str) -> Note:
    """The note with another name wherever it had ``old_name`` as a value, such as that of a file."""
    finding = _renamed(note.finding, old_name, new_name)
    return note.reworded(finding, _renamed(note.remedy, old_name, new_name))


def _renamed(text: str, old_name: str, new_name: str) -> str:
    """The message with another value wherever it had ``old_name`` as a value."""
    if text == old_name:
        return new_name
    if type(text) in (Message, Note):
        assert isinstance(text, Message)
        return Message.of_parts(_renamed(part, old_name, new_name) for part in text.parts)
    return text


def note_details(note: Note, reader: Reader) -> dict[str, Any]:
    """What a JSON file keeps of a note besides its text, from which `note_from_details` makes it again."""
    return {
        "level": note.level,
        "remedy": note.remedy.words_for(reader),
        "audience": note.audience,
        "is_limit": note.is_limit,
        "finding_parts": stored_form(note.finding),
        "remedy_parts": stored_form(note.remedy),
    }


def note_from_details(details: dict[str, Any]) -> Note:
    finding = from_stored_form(details["finding_parts"])
    remedy = from_stored_form(details["remedy_parts"])
    return Note(
        finding, remedy, details["level"], audience=details["audience"], is_limit=details.get("is_limit", False)
    )
