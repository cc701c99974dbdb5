"""One request of a steward who is signed in, and how its failures are shown."""

import logging
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from starlette.datastructures import FormData
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from inpp.console.access import Notice, Session
from inpp.console.daemon import Daemon
from inpp.console.views import html
from inpp.console.words import CHANGED, deed, when
from inpp.parties.input.steward import onboarding, turns
from inpp.parties.input.steward.steward import Steward
from inpp.storage.errors import InputError, describe, known_cause

_log = logging.getLogger("inpp.console")

Handler = Callable[["Visit"], Response]


@dataclass(frozen=True)
class Page:
    """What a GET of `path` shows, and what each of its forms does, by their field `do`.

    Until the home has what it `needs`, it leads to the set-up.
    """

    path: str
    show: Handler
    actions: Mapping[str, Handler] = field(default_factory=dict)
    needs: Literal["nothing", "study", "table"] = "study"


@dataclass
class Visit:
    folder: Path
    daemon: Daemon
    session: Session
    request: Request
    form: FormData
    seen: int = 0

    @cached_property
    def stewards(self) -> list[Steward]:
        """One for each of the home's studies."""
        return Steward.of_each(self.folder) if onboarding.has_joined(self.folder) else []

    @property
    def steward(self) -> Steward:
        """The one for the study in the path, or else for the first."""
        study = self.request.path_params.get("study", "")
        for each in self.stewards:
            if each.home.recipient.startswith(study):
                return each
        raise InputError("This site is not in that study.", code="unknown-study")

    def query(self, name: str) -> str:
        return self.request.query_params.get(name, "")

    def field(self, name: str) -> str:
        return str(self.form.get(name, ""))

    def deciding(self) -> AbstractContextManager[None]:
        """Hold the home, unless anyone has decided anything since the form was shown."""
        seen = self.field("seen")
        return turns.after(self.steward.home, int(seen) if seen.isdecimal() else 0)

    def show(self, page: Page) -> Response:
        if self._lacks(page):
            return RedirectResponse("/setup", 303)
        try:
            if self.stewards:  # before the page is made, so that it shows no less than this
                self.seen = turns.latest(self.steward.home)
            return page.show(self)
        except Exception as error:
            status = 400 if isinstance(error, InputError) else 500
            return self.render("problem.html", status, text=self._explain(error))

    def act(self, page: Page) -> Response:
        """Do what a form asks. If that fails, its page is shown again, and says why."""
        try:
            if self._lacks(page) or self.field("do") not in page.actions:
                raise InputError("Nothing was done, since this page has no such form.")
            with self.session.turn:
                return page.actions[self.field("do")](self)
        except Exception as error:
            self.warn(self._explain(error))
            url = self.request.url
            return RedirectResponse(f"{url.path}?{url.query}".removesuffix("?"), 303)

    def render(self, template: str, status: int = 200, **values: Any) -> Response:
        notices, self.session.notices = self.session.notices, []
        return html(
            template,
            status,
            session=self.session,
            notices=notices,
            seen=self.seen,
            section=self.request.url.path.split("/")[1],
            daemon=self.daemon,
            has_table=onboarding.has_table(self.folder),
            **values,
        )

    def done(self, path: str, *lines: str) -> Response:
        """Go on to a page that says what was done, so that reloading it does nothing again."""
        self.session.notices.append(Notice("done", [*lines]))
        return RedirectResponse(path, 303)

    def warn(self, *lines: str) -> None:
        if lines:
            self.session.notices.append(Notice("problem", [*lines]))

    def _lacks(self, page: Page) -> bool:
        has = {"study": onboarding.has_joined, "table": onboarding.has_table}
        return page.needs in has and not has[page.needs](self.folder)

    def _explain(self, error: Exception) -> str:
        if isinstance(error, turns.Overtaken):
            last = error.decision
            who = "you" if last.by == self.session.name else last.by
            return (
                f"Nothing more was done, since {who} {deed(last)} on {when(last.time)}, after that "
                "page was opened. This is how things stand now."
            )
        if known_cause(error) is None:  # a traceback could quote the table, so none is logged
            _log.error("%s", describe(error))
        return CHANGED.get(getattr(error, "code", ""), describe(error))
