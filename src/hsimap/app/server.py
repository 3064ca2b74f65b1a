"""Serving a session over HTTP, on the loopback interface, so that no other machine can reach it."""

import secrets
import socket

import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

from hsimap.app.guard import LOOPBACK, Guard
from hsimap.app.routes import routes
from hsimap.app.session import Session
from hsimap.core.errors import InputError
from hsimap.core.messages import Option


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
