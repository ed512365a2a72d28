"""Keeping other web sites out. Any page that the user visits can send requests to a port on their own machine."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port may follow these, since a tunnel from another machine may change it.
OWN_HOSTS = ("127.0.0.1", "localhost")

_HEADERS = {
    # python-chess's drawings of pieces have style attributes.
    "Content-Security-Policy": "default-src 'self'; style-src-attr 'unsafe-inline'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # Or an upgrade could mix old modules with new ones.
}


class SameOrigin:
    """Refuses requests that another origin's page made, and forbids our page to load anything from elsewhere."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        headers = Headers(scope=scope)
        is_own = all(origin == f"http://{headers.get('host')}" for origin in headers.getlist("origin"))
        app = self._app if is_own else JSONResponse({"error": "Only oneply's own page may ask this server."}, 403)
        await app(scope, receive, send_with_headers)
