"""Everything that the page can do to a session. Each action has a name, and its values arrive as JSON.

An action names its class and its place as they were on the screen. If they are no longer so, it is refused as stale.
"""

from typing import Any

from hsimap.app import settings
from hsimap.app.advice import label_review
from hsimap.app.improving import Doubt, Place, Visit
from hsimap.app.measuring import SampleSizes
from hsimap.app.request_values import RequestValues
from hsimap.app.session import Session
from hsimap.app.state import STEPS_WITH_HISTORY, place_json
from hsimap.app.storage.class_editor import StaleError
from hsimap.app.storage.editor import Editor, editing, redo, undo
from hsimap.app.storage.sample_file import CANNOT_TELL
from hsimap.core.errors import InputError
from hsimap.core.labels import LandClass

Reply = dict[str, Any]


def act(session: Session, values: RequestValues) -> Reply:
    """Carry out the action that a request names, unless its ``key`` shows that this was done. Returns the reply.

    An edit is on disk when this returns, whereas a job that maps the whole scene has only been queued. The reply may
    have the id of the class or label that was ``made``, and a ``notice`` for the user.
    """
    return session.once(values.optional_text("key"), lambda: _carry_out(session, values) or {})


def _carry_out(session: Session, values: RequestValues) -> Reply | None:
    action = values.text("action")
    workspace = session.workspace
    is_confirmed = values.has("confirmed") and values.flag("confirmed")
    sizes = SampleSizes.of(session.live.latest)
    match action:
        case "undo" | "redo":
            return _undo_or_redo(session, action, _step_of(values))
        case "add class" | "change class" | "merge classes" | "delete class":
            with editing(workspace, action, step="label") as editor:
                return _reply(editor, made=_edit_class(editor, action, values))
        case "answer place" | "skip place":
            return _answer_place(session, action, values)
        case "review label":
            return _review_label(session, values)
        case "answer point":
            return _answer_point(session, values)
        case "draw sample":
            session.measurer.draw(values.integer("count"), sizes, is_confirmed)
        case "extend sample":
            session.measurer.extend(values.text("sample"), values.integer("count"), sizes, is_confirmed)
        case "discard sample":
            session.measurer.discard(values.text("sample"), is_confirmed)
        case "restore sample":
            session.measurer.restore(values.text("name"))
        case "set learning":
            workspace.set_learning(values.flag("learns"))
        case "measure":
            session.measurer.map_for_measuring()
        case "change settings":
            merges = _merges(session, values) if values.has("merges") else None
            settings.change_settings(
                workspace,
                values.optional_text("minArea"),
                merges,
                title=values.optional_text("title"),
                author=values.optional_text("author"),
                image_date=values.optional_text("imageDate"),
            )
        case "set area":
            settings.set_area(workspace, values.files("files"))
        case "set zones":
            settings.set_zones(workspace, values.files("files"), values.optional_text("field"))
        case "finish":
            session.finisher.finish()
        case _:
            with editing(workspace, action, step=_step_of(values)) as editor:
                return _reply(editor, made=_edit_labels(editor, session, action, values))
    return None


def _step_of(values: RequestValues) -> str:
    """Return the step whose history an action belongs to."""
    step = values.optional_text("step")
    return step if step in STEPS_WITH_HISTORY else "label"


def _reply(editor: Editor, made: int | None = None) -> Reply:
    return {"made": made, "notice": editor.notice}


def _class_on_screen(editor: Editor, seen: RequestValues) -> LandClass:
    """Return the class that the page has named by its id and its name."""
    return editor.check_class(seen.integer("id"), seen.text("name"))


def _class_id(editor: Editor, values: RequestValues, name: str = "class") -> int:
    return _class_on_screen(editor, values.part(name)).id


def _undo_or_redo(session: Session, action: str, step: str) -> Reply:
    is_undo = action == "undo"
    done = (undo if is_undo else redo)(session.workspace, step)
    reply: Reply = {"notice": f"{'Undone' if is_undo else 'Done again'}: {done.title}. {done.notice}".strip()}
    if isinstance(done.place, Visit):
        asked = done.place.asked
        if isinstance(asked, Place):
            session.improver.ask_next(asked if is_undo else None)
        reply["place"] = place_json(asked) if is_undo else None
    elif done.place is not None:
        reply["point"] = done.place
    return reply


def _edit_class(editor: Editor, action: str, values: RequestValues) -> int | None:
    """Returns the id of the class that was added, or merged into."""
    if action == "add class":
        return editor.add_class(values.text("name")).id
    entry = _class_on_screen(editor, values.part("class"))
    if action == "merge classes":
        into = _class_id(editor, values, "into")
        editor.merge_classes(entry.id, into)
        return into
    if action == "delete class":
        editor.delete_class(entry.id)
    else:
        name = values.text("name") if values.has("name") else entry.name
        editor.change_class(entry.id, name, values.optional_text("colour") or entry.colour)
    return None


def _edit_labels(editor: Editor, session: Session, action: str, values: RequestValues) -> int | None:
    """Returns the id of the label that was made, if any."""
    match action:
        case "add point":
            return editor.add_point(*values.pixel(), _class_id(editor, values))
        case "add polygon":
            return editor.add_shape(values.polygon("rings"), _class_id(editor, values))
        case "grow field":
            pixels = session.grower.field(*values.pixel(), values.number("tolerance"))
            return editor.add_field(pixels, _class_id(editor, values))
        case "reshape label":
            editor.reshape(values.integer("label"), values.polygon("rings"))
        case "move label":
            editor.move(values.integer("label"), values.integer("down"), values.integer("across"))
        case "relabel":
            editor.reclassify(values.integers("labels"), _class_id(editor, values))
        case "delete label":
            editor.delete_labels(values.integers("labels"))
        case _:
            raise InputError(f"There is no action '{action[:40]}'.")
    return None


def _answer_place(session: Session, action: str, values: RequestValues) -> Reply:
    improver = session.improver
    place = improver.asked_place(*values.pixel())
    is_answer = action == "answer place"
    made = None
    with editing(session.workspace, action, step="improve", place=improver.visit(place, is_answer)) as editor:
        if is_answer:
            made = editor.add_point(place.row, place.column, _class_id(editor, values), suggested=place.kind == "hard")
        else:
            editor.skip_place(place.row, place.column)
    improver.ask_next(None)
    return _reply(editor, made)


def _review_label(session: Session, values: RequestValues) -> Reply:
    """Keep, delete or relabel doubtful labels, if they still have the class that the page showed."""
    row, column = values.pixel()
    label_ids = values.integers("labels")
    offered, _ = label_review(session.live.latest, session.workspace.contents)
    resembles = next((doubt.resembles for doubt in offered if doubt.label_ids[0] in label_ids), "another class")
    labelled = values.part("labelled").integer("id")
    doubt = Doubt(row=row, column=column, label_ids=tuple(label_ids), labelled=labelled, resembles=resembles)

    with editing(session.workspace, "review label", step="improve", place=session.improver.visit(doubt)) as editor:
        saved = editor.label_file
        still_labelled = saved.ids[saved.class_ids == _class_id(editor, values, "labelled")]
        if not set(label_ids) <= set(still_labelled.tolist()):
            raise StaleError("That label has been changed or deleted meanwhile.")
        if values.has("delete") and values.flag("delete"):
            editor.delete_labels(label_ids)
        elif _class_id(editor, values) != labelled:
            editor.reclassify(label_ids, _class_id(editor, values))
        elif [row, column] not in saved.skipped.tolist():
            editor.skip_place(row, column)
    return _reply(editor)


def _answer_point(session: Session, values: RequestValues) -> Reply:
    workspace = session.workspace
    point = values.integer("point")
    with editing(workspace, "answer point", step="measure", place=point) as editor:
        sample = workspace.contents.sample
        if sample is None or sample.positions[sample.ids == point].tolist() != [list(values.pixel())]:
            raise StaleError("That point is no longer in the sample.")
        if not values.has("answer"):
            editor.clear_answer(point)
        elif values.is_equal("answer", CANNOT_TELL):
            editor.answer(point, None)
        else:
            editor.answer(point, _class_id(editor, values, "answer"))
    return _reply(editor)


def _merges(session: Session, values: RequestValues) -> dict[str, list[str]]:
    """Return the names of each merged class's members."""
    merges: dict[str, list[str]] = {}
    with editing(session.workspace, title=None) as editor:
        for merged in values.parts("merges"):
            members = [_class_on_screen(editor, seen).name for seen in merged.parts("classes")]
            if not merged.text("name").strip() or not members:
                raise InputError("Give each merged class a name, and choose the classes that it is made of.")
            merges.setdefault(merged.text("name"), []).extend(members)
    return merges
