"""The addresses that the page asks for. Each handler only reads its request, asks the session, and replies.

A handler returns a `Response`, or else a value that is sent as JSON. If it raises an error, the page gets the ordinary
reply that `refusal` makes, and shows its message.
"""

import json
from collections.abc import Callable
from importlib.resources import files
from pathlib import PurePath

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from hsimap.app.actions import act
from hsimap.app.refusals import refusal
from hsimap.app.request_values import RequestValues
from hsimap.app.scene.facts import pixel_facts
from hsimap.app.session import Session
from hsimap.app.state import Json, class_spectra_json, fixed_state, place_json, shape_json, state
from hsimap.core.errors import InputError
from hsimap.core.parallel import running
from hsimap.io.vectors.stacking import outline_of
from hsimap.results.store import PAGE_FILE

Handler = Callable[[Session, RequestValues], Response | Json]

_STATIC_FILES = {file.name: file for file in (files("hsimap.app") / "static").iterdir()}
# The module mimetypes takes these from the registry on Windows, where they may be wrong.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
# The report has its script inside. The sandbox keeps that script from acting as the app's page.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-modals allow-downloads; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data: blob:"
)
_MOST_REQUEST_BYTES = 65_000_000  # files of 48 MB, in Base64


def routes(session: Session) -> list[Route]:
    handlers: dict[str, Handler] = {
        "/": _static_file,
        "/static/{name}": _static_file,
        "/scene": _scene,
        "/state": _changed_state,
        "/picture/{name}/{level}/{row}/{column}": _picture_tile,
        "/map/{number}": _map_planes,
        "/pixel": _pixel,
        "/class-spectra": _class_spectra,
        "/field": _field_preview,
        "/next-place": _next_place,
        "/report": _report,
        "/download/{name}": _download,
    }
    get_routes = [_get_route(path, handler, session) for path, handler in handlers.items()]
    return [*get_routes, _post_route("/action", _action, session)]


def _static_file(_: Session, values: RequestValues) -> Response:
    name = values.text("name") if values.has("name") else "index.html"
    if name not in _STATIC_FILES:
        return PlainTextResponse("There is no such file.", 404)
    return Response(_STATIC_FILES[name].read_bytes(), media_type=_MEDIA_TYPES.get(PurePath(name).suffix))


def _scene(session: Session, _: RequestValues) -> Json:
    return fixed_state(session)


def _changed_state(session: Session, values: RequestValues) -> Json:
    """Answer the page's long poll. The state is null if it is still the version that the page has."""
    known_version = values.integer("version")
    session.wait_for_change(known_version)
    if session.activity.version == known_version:
        return {"state": None}
    return {"state": state(session, values.integer("revision"))}


def _picture_tile(session: Session, values: RequestValues) -> Response:
    picture = session.pictures.get(values.text("name"))
    if picture is None:
        raise InputError("There is no such picture.")
    tile = picture.png(session.cube.grid, values.integer("level"), values.integer("row"), values.integer("column"))
    return Response(tile, media_type="image/png")


def _map_planes(session: Session, values: RequestValues) -> Response:
    """Send a window of a map, or its overview if the request names no window. The status is 204 for an outdated map."""
    edges = [values.integer(side) for side in ("top", "left", "bottom", "right")] if values.has("top") else None
    planes = session.map_bytes(values.integer("number"), edges)
    return Response(planes, 200 if planes else 204, media_type="application/octet-stream")


def _pixel(session: Session, values: RequestValues) -> Json:
    return pixel_facts(session.cube, *values.pixel())


def _class_spectra(session: Session, _: RequestValues) -> Json:
    return class_spectra_json(session.live)


def _field_preview(session: Session, values: RequestValues) -> Json:
    pixels = session.grower.field(*values.pixel(), values.number("tolerance"))
    return shape_json(outline_of(session.workspace.contents.label_file.whole_field(pixels)))


def _next_place(session: Session, _: RequestValues) -> Json:
    with running(session.options.threads):
        place = session.improver.next_place()
    return {"place": place and place_json(place)}


def _report(session: Session, _: RequestValues) -> Response:
    path = session.workspace.folder / PAGE_FILE
    if not path.is_file():
        raise InputError("There is no report yet. Finish writes it.")
    return FileResponse(path, media_type="text/html", headers={"Content-Security-Policy": _REPORT_POLICY})


def _download(session: Session, values: RequestValues) -> Response:
    name = values.text("name")
    content = session.finisher.download(name)
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type="application/octet-stream")


def _action(session: Session, values: RequestValues) -> Json:
    """Carry out an action, and send the state after it along with the reply or the refusal."""
    try:
        reply = act(session, values)
    except Exception as error:
        reply = refusal(error)
    known_revision = values.integer("revision") if values.has("revision") else 0
    return reply | {"state": state(session, known_revision)}


def _get_route(path: str, handler: Handler, session: Session) -> Route:
    """Make a route that takes its values from the address."""

    async def endpoint(request: Request) -> Response:
        values = RequestValues({**request.query_params, **request.path_params})
        return await run_in_threadpool(_response, handler, session, values)

    return Route(path, endpoint, methods=["GET"])


def _post_route(path: str, handler: Handler, session: Session) -> Route:
    """Make a route that takes its values from a JSON body."""

    async def endpoint(request: Request) -> Response:
        if int(request.headers.get("content-length", _MOST_REQUEST_BYTES)) >= _MOST_REQUEST_BYTES:
            return JSONResponse({"refused": "That is too large to send. The limit for files is 48 MB."}, 413)
        try:
            values = RequestValues(await request.json())
        except (ValueError, RecursionError):
            return JSONResponse({"refused": "The request is no JSON."}, 400)
        return await run_in_threadpool(_response, handler, session, values)

    return Route(path, endpoint, methods=["POST"])


def _response(handler: Handler, session: Session, values: RequestValues) -> Response:
    try:
        content = handler(session, values)
    except Exception as error:
        content = refusal(error)
    if isinstance(content, Response):
        return content
    return Response(json.dumps(content, allow_nan=False), media_type="application/json")
