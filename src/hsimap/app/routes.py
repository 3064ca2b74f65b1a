"""The addresses that the page asks for. Each handler only reads its request, asks the session, and replies.

A handler returns a `Response`, or else a value that is sent as JSON. If it raises an error, the page gets the ordinary
reply ``{"refused": message}``, and shows that message.
"""

import json
from collections.abc import Callable
from dataclasses import asdict
from importlib.resources import files
from pathlib import PurePath

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from hsimap.app.actions import RequestValues, act, grown_field
from hsimap.app.activity import explained
from hsimap.app.scene.facts import pixel_facts
from hsimap.app.session import Session
from hsimap.app.state import Json, class_spectra_json, fixed_state, shape_json, state
from hsimap.core.errors import InputError
from hsimap.core.messages import words_for
from hsimap.core.parallel import running
from hsimap.io.maps.class_map import MAP_FILE
from hsimap.results.store import AREAS_FILE, PAGE_FILE

Handler = Callable[[Session, RequestValues], Response | Json]

_STATIC_FILES = {file.name: file for file in (files("hsimap.app") / "static").iterdir()}
# The module mimetypes takes these from the registry on Windows, where they may be wrong.
_MEDIA_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_RESULT_FILES = (PAGE_FILE, MAP_FILE, AREAS_FILE)
_EXPORTS = ("map.pdf", "map.png", "polygons.gpkg")
# The report has its script inside. The sandbox keeps that script from acting as the app's page.
_REPORT_POLICY = (
    "sandbox allow-scripts allow-modals allow-downloads; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data: blob:"
)
_MOST_REQUEST_BYTES = 8_000_000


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
        "/result/{name}": _result_file,
        "/export/{name}": _exported_file,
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
    return shape_json(grown_field(session, values))


def _next_place(session: Session, _: RequestValues) -> Json:
    with running(session.settings.threads):
        place = session.improver.next_place(session.workspace.contents.label_file)
    return {"place": asdict(place) if place else None}


def _result_file(session: Session, values: RequestValues) -> Response:
    name = values.text("name")
    path = session.workspace.folder / name
    if name not in _RESULT_FILES or not path.is_file():
        raise InputError("There is no such file. Finish writes it.")
    if name == PAGE_FILE:
        return FileResponse(path, media_type="text/html", headers={"Content-Security-Policy": _REPORT_POLICY})
    return FileResponse(path, filename=name)


def _exported_file(session: Session, values: RequestValues) -> Response:
    name = values.text("name")
    if name not in _EXPORTS:
        raise InputError("There is no such export.")
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(session.finisher.exported(name), headers=headers, media_type="application/octet-stream")


def _action(session: Session, values: RequestValues) -> Json:
    """Carry out an action, and send the state after it along with the reply."""
    reply = act(session, values)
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
            return JSONResponse({"refused": "The request is too large."}, 413)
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
        content = {"refused": words_for(explained(error), "app")}
    if isinstance(content, Response):
        return content
    return Response(json.dumps(content, allow_nan=False), media_type="application/json")
