"""Keeping other users and other web pages out.

Every address begins with a secret. It is no cookie, since a browser sends those to every port of a host.
"""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
