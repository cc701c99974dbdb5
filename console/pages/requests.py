"""Requests: what waits, and one request to approve or decline."""

from starlette.responses import Response

from inpp.console.visit import Page, Visit
from inpp.parties.input.steward import briefing, requests
from inpp.parties.input.steward.overview import survey
from inpp.parties.input.steward.steward import adding_of
from inpp.storage.errors import InputError


def show(visit: Visit) -> Response:
    studies = [
        {
            "home": each.home,
            "found": survey(each.home),
            "refused": requests.refused(each.home),
            "plan": briefing.plan_that_waits(each.home),
        }
        for each in visit.stewards
    ]
    return visit.render("requests.html", studies=studies)


def review(visit: Visit) -> Response:
    steward, topic, count = visit.steward, visit.request.path_params["topic"], visit.query("count")
    adding = adding_of(new_rows=count == "new", recount=count == "all")
    is_schema = topic == "schema"
    id = next(steward.agenda("" if is_schema else topic, adding, new_schema=is_schema))
    try:
        case = steward.review(id, adding)
    except InputError as error:
        if error.code != "none-waits":
            raise
        return visit.render("answered.html", topic=id, text="This request no longer waits.")
    if not case.is_open:
        return visit.render("answered.html", topic=id, text=case.review.outcome)
    brief = briefing.brief(steward.home, case)
    return visit.render("review.html", home=steward.home, id=id, case=case, brief=brief)


def approve(visit: Visit) -> Response:
    steward, id, count = visit.steward, visit.field("id"), visit.query("count")
    adding = adding_of(new_rows=count == "new", recount=count == "all")
    with visit.deciding():
        case = steward.review(id, adding, visit.field("digest"))
        if case.stop:
            raise case.stop
        if not case.is_open:
            raise InputError(case.review.outcome)
        steward.approve(id, visit.field("digest"), visit.session.name, adding)
    said = f"You approved request {case.request.digest[:12]}. It is in the ledger under your name."
    follows = _what_follows(visit, "It is sent") if case.sends else case.review.outcome
    return visit.done("/requests", said, follows)


def decline(visit: Visit) -> Response:
    with visit.deciding():
        _, entry = visit.steward.decline(
            visit.field("id"), visit.field("reason"), visit.session.name, visit.field("key")
        )
    said = f"You declined the request: “{entry.reason}”"
    return visit.done("/requests", said, _what_follows(visit, "The study is told"))


def take_back(visit: Visit) -> Response:
    with visit.deciding():
        visit.steward.take_back(visit.request.path_params["topic"], visit.session.name)
    return visit.done("/requests", "Your refusal is taken back, and the request is open again.")


def _what_follows(visit: Visit, what: str) -> str:
    if visit.steward.is_connected:
        return f"{what} without anything more from you."
    return f"{what} once this site is connected to the study again."


PAGES = [
    Page("/requests", show, needs="table"),
    Page(
        "/requests/{study}/{topic}",
        review,
        {"approve": approve, "decline": decline, "take-back": take_back},
        needs="table",
    ),
]
