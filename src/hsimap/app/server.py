"""Serving a session over HTTP, and keeping other machines, other users and other web pages out.

The server listens only on the loopback interface, and every address begins with a secret. That is no cookie, since a
browser sends those to every port of a host.
"""

import secrets
import socket

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hsimap.app.routes import routes
from hsimap.app.session import Session
from hsimap.core.errors import InputError
from hsimap.core.messages import Option

LOOPBACK = "127.0.0.1"
_SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """ASGI middleware that passes a request on only if it has the secret, and comes from the app's own page.

    Attributes
    ----------
    address
        The page's address, with the secret. It is printed in the terminal.
    ticket_address
        An address that redirects to the page only once. A browser is started with this one, since other users of the
        machine can read its command line.
    """

    def __init__(self, app: ASGIApp, port: int, secret: str) -> None:
        self._app = app
        self._secret = secret
        self._hosts = (f"{LOOPBACK}:{port}", f"localhost:{port}")
        self._ticket: str | None = secrets.token_urlsafe(24)
        self.address = f"http://{LOOPBACK}:{port}/{secret}/"
        self.ticket_address = f"http://{LOOPBACK}:{port}/{self._ticket}/"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        respond = self._refusal_or_redirect(scope) or self._app
        await respond(scope, receive, send_with_headers)

    def _refusal_or_redirect(self, scope: Scope) -> Response | None:
        """Return the guard's own reply to a request, or None if the app may answer it."""
        headers = Headers(scope=scope)
        host = headers.get("host")
        own_origin = f"http://{host}"
        if host not in self._hosts or headers.get("origin", own_origin) != own_origin:
            return PlainTextResponse("hsimap app answers only its own page.", 403)
        first_segment = scope["path"].removeprefix("/").partition("/")[0]
        if _equal_in_constant_time(first_segment, self._secret):
            return None
        if self._ticket and _equal_in_constant_time(first_segment, self._ticket):
            self._ticket = None
            return RedirectResponse(f"/{self._secret}/", 303)
        return PlainTextResponse("Open the whole address that hsimap app has printed. Each run has a new one.", 403)


def _equal_in_constant_time(given: str, wanted: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), wanted.encode())


def listen(port: int = 0) -> socket.socket:
    """Open a port, or any free one for 0. Requests wait here until a `Server` runs."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            "Port {port} is in use, or not open to you. Choose another {option}, or give none.",
            port=port,
            option=Option("port", python="port"),
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each small reply waits 40 ms
    return listener


class Server:
    """Serves a session's page on an open port. Its ``guard`` has the page's address."""

    def __init__(self, session: Session, listener: socket.socket) -> None:
        self._listener = listener
        port = listener.getsockname()[1]
        secret = secrets.token_urlsafe(24)
        app = Starlette(routes=[Mount(f"/{secret}", routes=routes(session))])
        self.guard = Guard(app, port, secret)
        settings = uvicorn.Config(
            self.guard, ws="none", lifespan="off", log_config=None, access_log=False, proxy_headers=False
        )
        self._server = uvicorn.Server(settings)

    def run(self) -> None:
        """Answer requests until the user presses Ctrl-C, or another thread calls `stop`."""
        self._server.run([self._listener])

    def stop(self) -> None:
        self._server.should_exit = True
