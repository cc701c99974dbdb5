"""Policy: the settings that matter most. Loosening one asks again."""

from typing import Any

from starlette.responses import Response

from inpp.console.visit import Page, Visit
from inpp.parties.input.steward import settings
from inpp.parties.input.steward.settings import NO_LIMIT, SETTINGS, Setting
from inpp.storage.errors import InputError


def show(visit: Visit) -> Response:
    home = visit.steward.home
    with home.lock:
        digest, values = settings.digest(home), settings.values_of(home.policy)
    choices = settings.choices_of(home)
    return visit.render(
        "policy.html", home=home, settings=SETTINGS, values=values, choices=choices, digest=digest
    )


def save(visit: Visit) -> Response:
    home = visit.steward.home
    wanted = {name: _value(visit, setting) for name, setting in SETTINGS.items()}
    with visit.deciding():
        settings.check_unchanged(home, visit.field("digest"))
        changes = settings.changes_to(home, wanted)
        if any(each.loosens for each in changes) and not visit.field("confirmed"):
            return visit.render("loosen.html", changes=changes, fields=visit.form.multi_items())
        settings.change(home, wanted, visit.session.name)
    if not changes:
        return visit.done("/policy", "Nothing changed.")
    said = [f"{each.setting.title}: {each.setting.spell(each.new)}." for each in changes]
    return visit.done("/policy", "The policy is saved, and the change is in the ledger.", *said)


def _value(visit: Visit, setting: Setting) -> Any:
    typed = visit.field(setting.name).strip()
    match setting.form:
        case "switch":
            return bool(typed)
        case "allowed" | "withheld":
            return [*map(str, visit.form.getlist(setting.name))]
        case "limit" if typed.lower() != NO_LIMIT:
            try:
                return float(typed)
            except ValueError:
                raise InputError(
                    f"Nothing was saved. {setting.title} must be a number, such as 5 or 2.5, with "
                    f"a decimal point, or the word “{NO_LIMIT}”."
                ) from None
    return typed


PAGES = [Page("/policy", show, {"save": save})]
