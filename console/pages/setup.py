"""Set-up: join a study, name the table and its patients, and make it fit."""

from starlette.datastructures import UploadFile
from starlette.responses import Response

from inpp.console.visit import Page, Visit
from inpp.parties.input.steward import fitting, onboarding
from inpp.storage.errors import InppError, InputError, describe

# The choice of a patient's column is "column:" and its name, or else this.
_ONE_ROW_EACH = "rows"
_NOT_KNOWN = "--missing"  # offered beside the study's own values


def show(visit: Visit) -> Response:
    homes = [each.home for each in visit.stewards]
    if homes and not homes[0].table_path:
        return table(visit)
    checks = []
    for home in homes:
        try:
            fit = fitting.check(home)
            checks.append({"home": home, "fit": fit, "applied": [*fitting.applied(home)]})
        except InppError as error:
            checks.append({"home": home, "error": describe(error)})
    source = homes[0].source if homes else None
    return visit.render(
        "setup.html", homes=homes, source=source, checks=checks, not_known=_NOT_KNOWN
    )


def join(visit: Visit) -> Response:
    invite = visit.form.get("invite")
    if not (isinstance(invite, UploadFile) and invite.filename):
        raise InputError("Choose the invite that the study's operator sent you.")
    study = onboarding.join(visit.folder, invite.file.read(), invite.filename)
    return visit.done("/setup", f"You have joined “{study}”. Nothing about patients was sent.")


def table(visit: Visit) -> Response:
    """Ask for the table, and once it can be read, for the column that names its patients."""
    home, typed = visit.steward.home, visit.query("path")
    layout = {name: visit.query(name) for name in onboarding.LAYOUT}
    person = home.source.reading.person_column if home.table_path else None
    is_given = any(name in visit.request.query_params for name in layout)
    if home.table_path and typed in ("", str(home.table_path)) and not is_given:
        layout = onboarding.layout_of(home)
    columns, error = None, ""
    if typed:
        try:
            columns = onboarding.columns_of(home, onboarding.path_of(typed), layout)
        except InppError as failure:
            error = describe(failure)
    return visit.render(
        "table.html",
        path=typed or home.table_path or "",
        layout=layout,
        columns=columns,
        error=error,
        person=person,
        near=onboarding.tables_near(home),
    )


def name_table(visit: Visit) -> Response:
    choice = visit.field("person")
    person = None if choice == _ONE_ROW_EACH else choice.removeprefix("column:")
    if person == "":
        raise InputError("Say which column tells one patient from another.")
    path = onboarding.path_of(visit.field("path"))
    layout = {name: visit.field(name) for name in onboarding.LAYOUT}
    onboarding.name_table(visit.steward.home, path, layout, person)
    visit.daemon.start()
    visit.daemon.wait_until_connected()
    return visit.done("/setup", f"Your table is {path.name}. It stays on this machine.")


def mend(visit: Visit) -> Response:
    remedies = [_remedy(visit, str(number)) for number in visit.form.getlist("remedy")]
    if not remedies:
        raise InputError("Nothing was changed. Tick at least one choice.")
    fitting.apply(visit.steward.home, remedies)
    return visit.done("/setup", "Your choices are saved, and the table was checked again.")


def take_back(visit: Visit) -> Response:
    fitting.take_back(visit.steward.home)
    return visit.done("/setup", "This study's choices are taken back.")


def _remedy(visit: Visit, number: str) -> fitting.Remedy:
    """Read one choice. A side is `given` by the check, or else was to be filled in."""
    sides = [
        visit.field(f"{side}-given-{number}")
        if f"{side}-given-{number}" in visit.form
        else visit.field(f"{side}-{number}").strip() or None
        for side in ("yours", "theirs")
    ]
    flag = "missing" if sides[1] == _NOT_KNOWN else visit.field(f"flag-{number}")
    return fitting.Remedy(flag, visit.field(f"column-{number}"), *sides)


PAGES = [
    Page("/setup", show, {"join": join}, needs="nothing"),
    Page("/setup/table", table, {"name": name_table}),
    Page("/setup/{study}", show, {"mend": mend, "take-back": take_back}, needs="table"),
]
