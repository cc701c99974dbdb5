"""`inpp input approve`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inpp.cli.commands.owner.options import Decider, RequestName, StudyName
from inpp.cli.options import (
    DEFAULT_HOME,
    Home,
    Json,
    Overwrite,
    Yes,
)
from inpp.cli.output import confirm, report, warn
from inpp.rendering.text import lines_of

if TYPE_CHECKING:
    from inpp.parties.input.steward.steward import Case, Steward


def approve(
    request: RequestName = "",
    yes: Yes = False,
    digest: Annotated[
        str | None, typer.Option(help="Approve without asking, if this is the request's digest.")
    ] = None,
    new_rows: Annotated[
        bool, typer.Option("--new-rows", help="Vouch that the rows never sent are of new people.")
    ] = False,
    recount: Annotated[
        bool, typer.Option("--recount", help="Count the table again as it stands, at a new cost.")
    ] = False,
    new_schema: Annotated[
        bool, typer.Option("--new-schema", help="Accept a schema that the study has changed.")
    ] = False,
    accept_misfit: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="From now on, use a column though it does not fit."),
    ] = None,
    allow_regression: Annotated[
        bool,
        typer.Option(
            "--allow-regression", help="From now on, allow pooled regressions, which have no noise."
        ),
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the report. [default: HOME/review]")
    ] = None,
    overwrite: Overwrite = False,
    by: Decider = None,
    study: StudyName = None,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Review what waits, and let it be sent.

    Each request is shown in turn, the release last. REQUEST picks one: plan, release, analysis,
    describe, validate, scores or federated. Of boxes you approve the very bytes that are sent.
    Of anything with noise you approve the question and its cost, and the noise is drawn afterwards.
    --yes passes over a request that you have declined.
    """
    from inpp.parties.input.steward.steward import Steward, adding_of, this_user
    from inpp.parties.input.steward.upkeep import accept_misfits, allow_regressions
    from inpp.storage.errors import InputError

    steward = Steward.of(home, study, where_waiting=True)
    adding = adding_of(new_rows=new_rows, recount=recount)
    out = out or steward.home.study_folder / "review"
    if accept_misfit:
        accept_misfits(steward.home, accept_misfit)
    if allow_regression:
        allow_regressions(steward.home, by or this_user())
        warn(f"{steward.home.policy_file} allows pooled regressions, which have no noise.")
    fields: dict[str, Any] = {}
    said = ""
    for id in steward.agenda(request, adding, new_schema=new_schema, digest=digest):
        if said:
            warn(said, "")
        try:
            case = steward.review(id, adding, digest)
        except InputError:
            warn(*steward.advice())
            raise
        fields, said = _show(steward, case, out, overwrite=overwrite), case.review.outcome
        if not case.is_open:
            continue
        short = case.request.digest[:12]
        if _says_yes(steward, case, yes=yes, is_named=case.is_named_by(digest)):
            entry = steward.approve(id, case.request.digest, by, adding)
            fields |= {"approved": True, "release": getattr(entry, "digest", None)}
            said = f"Approved {short}. {said}"
            continue
        fields["pending"] = True
        said = f"Nothing was sent. To approve it, run this again with --digest {short}."
        if case.stop:
            said = "Nothing was sent. Mend the table, or give its options to `inpp input serve`."
    report(as_json, fields, said)


def _show(steward: "Steward", case: "Case", out: Path, *, overwrite: bool) -> dict[str, Any]:
    """Show a case on standard error and write its files. Gives its fields."""
    from inpp.cli.commands.owner.review_files import write_files
    from inpp.tables.records import misfit_fields

    review, table = case.review, steward.home.table_path
    written = write_files(out, review.files, overwrite=overwrite, table=table)
    warn(*review.notes, *review.in_short, *lines_of(review.document.blocks))
    fields = {"request": case.request.topic, "digest": case.request.digest}
    if written:
        fields["report"] = next(path for path in written if path.endswith(".html"))
        boxes = "; the boxes are in en.csv and in.csv beside it" if "en.csv" in review.files else ""
        warn("", f"The report is {fields['report']}{boxes}.")
    undecided = {"approved": False, "pending": False}
    return fields | undecided | misfit_fields(review.misfits) | {**review.fields}


def _says_yes(steward: "Steward", case: "Case", *, yes: bool, is_named: bool) -> bool:
    """Ask for a yes. --yes may come from a script, so it never undoes a no."""
    if case.stop and (yes or is_named):
        raise case.stop
    if case.stop:
        warn(*str(case.stop).splitlines())
        return False
    if no := case.no:
        warn("", f"You declined this at {no.time}: “{no.reason}”")
        if yes and not is_named:
            undo = steward.home.command(f"input decline {no.topic} --undo")
            warn(f"--yes passes over it until you run `{undo}`.")
            return False
    return yes or is_named or bool(confirm(case.review.question))
