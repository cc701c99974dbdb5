"""Templates as responses. Every value is escaped, and nothing comes from another host."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from inpp.console import words
from inpp.rendering.html import environment_of
from inpp.storage.errors import plural
from inpp.storage.printable import plain


def html(template: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(plain(_environment().get_template(template).render(values)), status)


def asset(name: str, media_type: str, request: Request) -> Response:
    return Response(_environment().get_template(name).render(), media_type=media_type)


def download(name: str, content: str | bytes, media_type: str) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}"'}
    return Response(content, headers=headers, media_type=media_type)


@cache
def _environment() -> Environment:
    environment = environment_of(PackageLoader("inpp.console"))
    environment.filters |= {"when": words.when, "deed": words.deed, "plural": plural}
    environment.filters |= {"pages": words.pages_for}
    environment.globals |= {"TOPICS": words.TOPICS, "SENT": words.SENT}
    return environment
