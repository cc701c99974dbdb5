"""Studies: what each has had, how its model does here, and withdrawing."""

from starlette.responses import Response

from inpp.console.visit import Page, Visit
from inpp.parties.input.steward import briefing
from inpp.parties.input.steward.overview import survey
from inpp.parties.input.steward.performance import performance
from inpp.parties.input.steward.steward import describe_withdrawal
from inpp.storage.errors import InputError


def show(visit: Visit) -> Response:
    homes = [each.home for each in visit.stewards]
    overviews = [survey(home) for home in homes]
    studies = [
        {
            "home": home,
            "found": found,
            "plan": briefing.plan_in_force(home),
            "models": performance(home),
        }
        for home, found in zip(homes, overviews, strict=True)
    ]
    spending = overviews[0].spending
    level = briefing.level_of(spending)
    return visit.render("studies.html", studies=studies, spending=spending, level=level)


def start_daemon(visit: Visit) -> Response:
    visit.daemon.start()
    visit.daemon.wait_until_connected()
    if not visit.daemon.is_running:
        raise InputError("The daemon did not start. The console's log, on its machine, says why.")
    return visit.done("/studies", "The daemon is running.")


def ask_to_withdraw(visit: Visit) -> Response:
    return visit.render("withdraw.html", home=visit.steward.home)


def withdraw(visit: Visit) -> Response:
    with visit.deciding():
        reply = visit.steward.withdraw(visit.session.name)
    return visit.done("/studies", "You have withdrawn.", *describe_withdrawal(reply))


PAGES = [
    Page("/studies", show, {"start": start_daemon}, needs="table"),
    Page("/studies/{study}/withdraw", ask_to_withdraw, {"withdraw": withdraw}),
]
