"""Patients: how many were deleted or changed, and erasing them. No id or row is shown."""

from starlette.responses import RedirectResponse, Response

from inpp.console.visit import Page, Visit
from inpp.parties.input.steward import erasure, erasure_outcome
from inpp.storage.errors import InputError

_KEEPING = "“Let the noisy counts stand”"


def show(visit: Visit) -> Response:
    try:
        plan = _plan(visit)
    except InputError as error:
        if error.code != "nothing-sent":
            raise
        return visit.render("patients.html", plan=None)
    return visit.render(
        "patients.html",
        plan=plan,
        edited=bool(visit.query("edited")),
        consequences=[*erasure_outcome.consequences(visit.steward.home, plan, _KEEPING)],
        to_recount=[each.home for each in visit.stewards if each.can_recount()],
    )


def erase(visit: Visit) -> Response:
    home = visit.steward.home
    with visit.deciding():
        plan = _plan(visit)
        if plan.digest != visit.field("digest") or plan.is_empty:
            raise InputError("The table changed, so nothing was erased.", code="changed")
        if plan.counts.is_suspicious and not visit.field("many"):
            raise InputError("Nothing was erased. Confirm first that so many must go.")
        edited = bool(visit.query("edited"))
        erasure.record_erasure(home, plan, edited=edited, by=visit.session.name)
    outcome = erasure_outcome.conclude(home, plan)
    visit.warn(*outcome.warnings)
    if not outcome.fields["delivered"]:
        visit.warn(*outcome.lines)
        return RedirectResponse("/patients", 303)
    return visit.done("/patients", *outcome.lines)


def _plan(visit: Visit) -> erasure.Erasure:
    edited, keep = bool(visit.query("edited")), bool(visit.query("keep"))
    return erasure.plan_erasure(visit.steward.home, edited=edited, keep_counts=keep)


PAGES = [Page("/patients", show, {"erase": erase}, needs="table")]
