"""Who may use the editor, and how much they may send."""

import secrets

from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD, _MAX_JSON = 200_000_000, 2_000_000  # bytes
_HOSTS = ("127.0.0.1", "localhost")
_HEADERS = {
    b"content-security-policy": b"default-src 'self'; img-src 'self' blob:; base-uri 'none'; frame-ancestors 'none'",
    b"cross-origin-resource-policy": b"same-origin",
    b"referrer-policy": b"no-referrer",
    b"x-content-type-options": b"nosniff",
    b"cache-control": b"no-store",
}


class Guard:
    """ASGI middleware. There is no cookie, as a browser would send it to every other port of this computer too."""

    def __init__(self, app: ASGIApp) -> None:
        self._app, self.token = app, secrets.token_urlsafe(24)
        self.launch = secrets.token_urlsafe(24)
        """Gives the token once. It opens the browser, whose command line other users can read."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS.items()]
            await send(message)

        await (self._answer(Request(scope)) or self._app)(scope, receive, with_headers)

    def _answer(self, request: Request) -> Response | None:
        """To a request that goes no further."""
        headers, query, path = request.headers, request.query_params, request.scope["path"]
        host = headers.get("host", "")
        if host.partition(":")[0] not in _HOSTS or headers.get("origin", f"http://{host}") != f"http://{host}":
            return _refusal(403, "The editor answers only its own page, at 127.0.0.1.")
        if _same(query.get("launch", ""), self.launch):
            self.launch = secrets.token_urlsafe(24)
            return RedirectResponse(f"/?token={self.token}")
        given = headers.get("authorization", "").removeprefix("Bearer ") or query.get("token", "")
        if not (_same(given, self.token) or (path.startswith("/static/") and request.method == "GET")):
            cause = "Open the whole address that sceneedit-web printed, with its token."
            return PlainTextResponse(cause, 401) if path == "/" else _refusal(401, cause)
        if "transfer-encoding" in headers:
            return _refusal(411, "Send the body whole, with a Content-Length.")
        if int(headers.get("content-length", 0)) > (limit := MAX_UPLOAD if path == "/api/photos" else _MAX_JSON):
            return _refusal(413, f"That is over the limit of {limit // 10**6} MB: send less at once.")
        return None


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())


def _refusal(status: int, cause: str) -> Response:
    return JSONResponse({"error": cause}, status)
