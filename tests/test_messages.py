"""Notes and errors hold their files, options and commands as values, and each reader gets fitting words."""

import ast
import copy
import inspect
import json
import pickle
from pathlib import Path
from string import Formatter

import pytest
from message_watch import ADVICE, TYPED, faults_of
from typer.main import get_command

import hsimap
from hsimap.cli import app
from hsimap.core.errors import InputError
from hsimap.core.messages import Command, File, Message, Option, listing, setting
from hsimap.core.notes import Note, caution, note_details, note_from_details, said_once

ROOT = Path(hsimap.__file__).parent
MODULES = {path.relative_to(ROOT).as_posix(): ast.parse(path.read_bytes()) for path in sorted(ROOT.rglob("*.py"))}
COMMANDS = get_command(app).commands
FLAGS = {flag for command in COMMANDS.values() for parameter in command.params for flag in parameter.opts}
NOTES = ("Note", "caution", "limit")
ERRORS = ("InputError", "OutputError", "ClusterError", "UnavailableError", "MissingExtraError")
#: These write the words for the terminal, or read those that an earlier release stored.
TERMINAL_SIDE = ("cli/", "core/messages.py", "results/migrations.py")

NOTE = caution(
    "{file} has {share:.0%} of '{name}' on nodata.",
    "Give {area}, try {brightness}, or run {sample}.",
    file=Path("/home/ana/my clients/plots.gpkg"),
    share=0.25,
    name="{wet}/dry",
    area=Option("min_area", "0.5ha"),
    brightness=setting("brightness", "normalise"),
    sample=Command("sample"),
)


def calls_of(*names):
    for module, tree in MODULES.items():
        for node in ast.walk(tree):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in names:
                yield f"{module}:{node.lineno}", node


def values_of(call):
    reserved = ("level", "audience") if call.func.id in NOTES else ()
    return {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg not in reserved}


def texts_in(node):
    return [part.value for part in ast.walk(node) if isinstance(part, ast.Constant) and isinstance(part.value, str)]


def fields_of(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def test_each_reader_gets_its_own_words():
    finding = "plots.gpkg has 25% of '{wet}/dry' on nodata."
    in_python = 'Give min_area="0.5ha", try settings={"brightness": "normalise"}, or run `hsimap.sample()`.'
    typed = "Give --min-area 0.5ha, try --set brightness=normalise, or run"
    folder = str(Path("/home/ana/my clients/_"))[:-1]
    assert f"{folder}{finding} {in_python}" == NOTE
    assert NOTE.words_for("terminal") == f"{folder}{finding} {typed} `hsimap sample`."
    assert NOTE.words_for("app") == f"{finding} {typed} the step Measure."
    assert NOTE.words_for("client") == finding


@pytest.mark.parametrize(
    "copied",
    [
        copy.deepcopy,
        lambda note: pickle.loads(pickle.dumps(note)),
        lambda note: note_from_details(json.loads(json.dumps(note_details(note, "python")))),
    ],
)
def test_a_note_keeps_its_values_when_it_is_copied_or_stored(copied):
    again = copied(NOTE)
    assert again.level == "caution"
    for reader in "python", "terminal", "app", "client":
        assert again.words_for(reader) == NOTE.words_for(reader)


def test_an_error_keeps_its_values_in_another_process_and_inside_another_message():
    error = pickle.loads(pickle.dumps(InputError("{file} needs {crs}.", file=File("a/b.csv"), crs=Option("crs"))))
    assert str(error) == "a/b.csv needs crs=."
    assert Message("It failed: {error}", error=error).words_for("app") == "It failed: b.csv needs --crs."


def test_text_without_values_stays_as_it_is():
    assert str(InputError("The class {oak} is unknown.")) == "The class {oak} is unknown."


def test_a_listing_keeps_its_files():
    assert listing([File("a/x.tif"), Path("b/y.tif"), "wet/dry"]).words_for("client") == "x.tif, y.tif, wet/dry"


def test_a_note_for_the_analyst_has_no_words_for_the_client():
    assert Note("The model was not saved.", audience="analyst").words_for("client") == ""


def test_notes_that_differ_only_in_their_cube_are_said_once():
    def notes_on(name):
        return [caution("The confidence may be too high on {cube}.", cube=name), Note("Zone 3 is empty.")]

    names = [File(f"plots/{number}.tif") for number in range(3)]
    merged = said_once({name: notes_on(name) for name in names}, "cube")
    assert merged == ["The confidence may be too high on every cube.", "Zone 3 is empty."]
    assert merged[0].level == "caution"


@pytest.mark.parametrize(
    "message",
    [
        Message("Give --crs."),
        Note("/tmp/x/a.tif is empty."),
        Note("It is empty. Check it."),
        Note("{x}", x=Option("crs")),
    ],
)
def test_the_watch_over_all_tests_knows_a_faulty_message(message):
    assert len(faults_of(message, "/tmp/x")) == 1


def test_no_text_outside_the_command_spells_an_option_or_a_command():
    spelled = []
    for module, tree in MODULES.items():
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        texts = [node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in docstrings]
        if not module.startswith(TERMINAL_SIDE):
            spelled += [f"{module}:{node.lineno}" for node in texts if TYPED.search(str(node.value))]
    assert not spelled, "\n".join(spelled)


def test_every_template_is_our_own_text_and_has_its_values():
    """A user's text in a template would be read as fields, and a template without values would show its braces."""
    faulty = []
    for place, call in calls_of("Message", *NOTES, *ERRORS):
        values = values_of(call)
        has_f_string = any(isinstance(node, ast.JoinedStr) for text in call.args for node in ast.walk(text))
        literals = [text.value for text in call.args[:2] if isinstance(text, ast.Constant)]
        fields = {field for text in literals for field in fields_of(text)}
        if (values and has_f_string) or (None not in values and not fields <= values.keys()):
            faulty.append(place)
    assert not faulty, "\n".join(faulty)


def test_no_finding_that_the_client_sees_gives_advice_or_names_an_option():
    faulty = []
    for place, call in calls_of(*NOTES):
        if not call.args or any(keyword.arg == "audience" for keyword in call.keywords):
            continue
        finding = call.args[0]
        fields = fields_of(finding.value) if isinstance(finding, ast.Constant) else set()
        values = [ast.unparse(value) for name, value in values_of(call).items() if name in fields]
        names_an_option = any(value.startswith(("Option(", "Command(", "setting(")) for value in values)
        if names_an_option or any(map(ADVICE.search, texts_in(finding))):
            faulty.append(place)
    assert not faulty, "\n".join(faulty)


def test_every_option_and_command_in_a_message_exists_in_the_terminal_and_in_python():
    public = [getattr(hsimap, name) for name in hsimap.__all__]
    calls = [*filter(inspect.isfunction, public), hsimap.Result.save]
    keywords = {name for call in calls for name in inspect.signature(call).parameters}
    unknown = []
    for place, call in calls_of("Option", "Command"):
        if place.startswith("cli/") or not isinstance(call.args[0], ast.Constant):
            continue
        name = call.args[0].value
        if call.func.id == "Command":
            exists = name in COMMANDS
        else:
            has_other_words = bool(call.keywords) or name in ("cube", "labels", "out")
            exists = Option(name).words_for("terminal") in FLAGS and (has_other_words or name in keywords)
        if not exists:
            unknown.append(f"{place} {name}")
    assert not unknown, "\n".join(unknown)


@pytest.mark.parametrize("name", [name for name in hsimap.__all__ if name.islower()])
def test_the_help_of_a_call_shows_the_names_of_type_aliases(name):
    assert "numpy.ndarray" not in str(inspect.signature(getattr(hsimap, name)))
