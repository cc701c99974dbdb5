"""The routes, and the guards that every request passes."""

import hashlib
import logging
import secrets
from functools import partial
from pathlib import Path

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import FormData
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from inpp.console.access import Links, Notice, Session, Sessions
from inpp.console.daemon import Daemon
from inpp.console.pages import ledger, patients, policy, requests, setup, studies
from inpp.console.site import Site
from inpp.console.views import asset, html
from inpp.console.visit import Page, Visit

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; "
    "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",  # with none at all, a form's Origin would be "null"
    "Cache-Control": "no-store",
}
_LARGEST_FORM = 1_000_000
_NEW_LINK = (
    "Ask whoever runs this machine for a new link. The command "
    '`inpp input console --as "Your Name"` makes one.'
)
_SIGN_IN_ENDS = "A sign-in lasts some hours, or until the console restarts."
_REFUSALS = {
    "link": (403, "This link has expired, or was already used", _NEW_LINK),
    "session": (
        401,
        "You are not signed in",
        f"Nothing was done. {_SIGN_IN_ENDS} {_NEW_LINK}",
    ),
    "form": (403, "Nothing was done", "That form is from another site, or an earlier sign-in."),
    "size": (413, "Nothing was done", "That is too large. Choose only the invite, never a table."),
}

_log = logging.getLogger("inpp.console")


def application(home: Path, site: Site, daemon: Daemon) -> Starlette:
    door = _Door(home, site, daemon)
    pages = [
        page for each in (setup, requests, studies, patients, policy, ledger) for page in each.PAGES
    ]
    routes = [
        Route("/sign-in", door.sign_in),
        Route("/console.css", partial(asset, "console.css", "text/css")),
        Route("/console.js", partial(asset, "console.js", "text/javascript")),
        *(
            Route(page.path, partial(door.enter, page), methods=["GET", "POST"])
            for page in (*pages, _HOME)
        ),
    ]
    middleware = [
        Middleware(BaseHTTPMiddleware, dispatch=_add_headers),
        Middleware(TrustedHostMiddleware, allowed_hosts=site.hosts, www_redirect=False),
    ]
    return Starlette(routes=routes, middleware=middleware, exception_handlers={404: _not_found})


class _Door:
    """Lets a request reach its page only with a session, and a form only from that session."""

    def __init__(self, home: Path, site: Site, daemon: Daemon) -> None:
        self._home, self._site, self._daemon = home, site, daemon
        self._links, self._sessions = Links(home), Sessions()
        # A browser shares cookies among ports, so each home's has a name of its own.
        self._cookie = f"inpp-{hashlib.sha256(bytes(home.resolve())).hexdigest()[:8]}"

    async def sign_in(self, request: Request) -> Response:
        token = request.query_params.get("token", "") if request.method == "GET" else ""
        response = RedirectResponse("/", 303)
        if link := self._links.redeem(token):
            response.set_cookie(
                self._cookie,
                self._sessions.begin(link),
                max_age=round(link.seconds),
                secure=self._site.is_secure,
                httponly=True,
                samesite="lax",
            )
            _log.info("%s signed in.", link.name)
        elif session := self._session_of(request):
            said = f"That link has expired, or was already used. You are still {session.name}."
            session.notices.append(Notice("problem", [said]))
        else:
            return _refusal("link")
        return response

    async def enter(self, page: Page, request: Request) -> Response:
        if (session := self._session_of(request)) is None:
            return _refusal("session")
        visit = partial(Visit, self._home, self._daemon, session, request)
        if request.method != "POST":
            return await run_in_threadpool(visit(FormData()).show, page)
        origin = request.headers.get("origin")
        if origin is not None and not self._site.accepts(origin, request.headers["host"]):
            return _refusal("form")
        if int(request.headers.get("content-length", _LARGEST_FORM)) >= _LARGEST_FORM:
            return _refusal("size")
        async with request.form(max_files=1, max_fields=10_000) as form:
            if not secrets.compare_digest(str(form.get("csrf")).encode(), session.csrf.encode()):
                return _refusal("form")
            return await run_in_threadpool(visit(form).act, page)

    def _session_of(self, request: Request) -> Session | None:
        return self._sessions.find(request.cookies.get(self._cookie, ""))


async def _add_headers(request: Request, call_next: RequestResponseEndpoint) -> Response:
    response = await call_next(request)
    response.headers.update(_HEADERS)
    return response


def _start(visit: Visit) -> Response:
    return RedirectResponse("/requests", 303)


def _sign_out(visit: Visit) -> Response:
    visit.session.expires = 0
    return html("message.html", title="You have signed out", text=_NEW_LINK)


_HOME = Page("/", _start, {"sign-out": _sign_out}, needs="nothing")


def _refusal(why: str) -> Response:
    status, title, text = _REFUSALS[why]
    return html("message.html", status, title=title, text=text)


def _not_found(request: Request, error: Exception) -> Response:
    return html("message.html", 404, title="There is no such page", text="Check its address.")
