"""`inpp input approve`."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.options import (
    DEFAULT_HOME,
    Home,
    Json,
    Overwrite,
    Yes,
)
from inpp.cli.output import confirm, report, warn

if TYPE_CHECKING:
    from inpp.home.owner import OwnerHome


def approve(
    yes: Yes = False,
    digest: Annotated[
        str | None, typer.Option(help="Approve without asking, if this is the release's digest.")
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
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the report. [default: HOME/review]")
    ] = None,
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Review the pending release, and let it leave.

    You see its risk report first. The bytes that you approve are the bytes that are sent.
    Of tallies you approve the questions and their cost, and the noise is drawn afterwards.
    A summary or a validation that waits is shown first, unless you give --digest.
    --yes passes over a request that you have declined.
    """
    from inpp.cli.commands.owner.asking import how_to_approve, is_approved
    from inpp.cli.commands.owner.new_schema import review_schema
    from inpp.cli.commands.owner.newcomers import review_newcomers
    from inpp.cli.commands.owner.questions import review_questions
    from inpp.disclosures.boxes.owner import proposals
    from inpp.disclosures.boxes.owner.advice import advise
    from inpp.disclosures.boxes.owner.reviews import keep, review_of
    from inpp.disclosures.boxes.wording.page import risk_page
    from inpp.disclosures.boxes.wording.review import describe_review, write_review
    from inpp.disclosures.releases import comparison
    from inpp.home import declines
    from inpp.home.owner import OwnerHome
    from inpp.home.population import Adding
    from inpp.parties.input.approval import requests
    from inpp.parties.input.steward.exports import set_page_aside
    from inpp.privacy.policy import Refusal
    from inpp.reports.comparison import changes_since, comparison_fields, describe_changes
    from inpp.storage.errors import InputError
    from inpp.study.destinations import check_outputs, kinds
    from inpp.tables.reading import ReadOptions
    from inpp.tables.records import misfit_fields

    owner = OwnerHome(home)
    if new_rows and recount:
        raise InputError("--recount counts the new people too. Leave out one of the two.")
    adding = Adding.EVERYONE if recount else Adding.NEW_PEOPLE if new_rows else None
    if accept_misfit:
        owner.use_table(None, ReadOptions(accept_misfits=tuple(accept_misfit)))
    if new_schema:
        review_schema(owner, yes=yes)
    owner.check_schema()
    if adding and not requests.releases_tallies(owner):
        review_newcomers(owner, adding, yes=yes)
    if not digest:
        review_questions(owner, yes=yes)
    if owner.policy.is_federated_only or owner.policy.is_validation_only:
        _come_back(owner, yes, as_json)
        return
    out = out or home / "review"
    study = owner.study
    if study.encoding.mechanism.is_tallied:
        from inpp.cli.commands.owner.approve_tallies import approve_tallies

        check_outputs(kinds.report_in(out), overwrite=overwrite, inputs=[owner.table_path])
        approve_tallies(owner, out, adding, yes=yes, digest=digest, as_json=as_json)
        return
    check_outputs(kinds.review_in(out), overwrite=overwrite, inputs=[owner.table_path])
    try:
        proposal = proposals.propose(owner, study, vouched=new_rows)
    except Refusal:
        with suppress(InputError):
            warn(*advise(owner, study))
        raise
    draft, matched = proposal.draft, proposal.matched
    warn(*advise(owner, study, (proposal.changes, proposal.safeguards)))
    if proposals.is_approved(owner, proposal):
        warn(*draft.census.sentences(study.encoding.k))
        fields = {"approved": True, "pending": False, "digest": proposal.digest}
        report(as_json, fields, f"Nothing is pending: {proposal.digest[:12]} is already approved.")
        return
    if digest and (len(digest) < 12 or not proposal.digest.startswith(digest)):
        raise InputError("The pending release has another digest. Review it again.")

    review = review_of(owner, proposal)
    assessment = review.assessment
    last = comparison.of_boxes(owner, proposal)
    changes = changes_since(last, assessment.risk)
    page = review.page or risk_page(assessment, changes)
    keep(owner, review.model_copy(update={"page": page}))
    notes = [*matched.records.notes, *draft.census.sentences(study.encoding.k)]
    notes += set_page_aside(out, page)
    fields = write_review(out, assessment, page, draft.release, study.schema)
    recipient = f"The study {study.name!r} at {owner.membership.address} asks for {study.encoding}."
    warn(*notes, recipient, *describe_review(out, assessment, proposal.policy.ceilings))
    warn(*describe_changes(changes))
    fields |= misfit_fields(proposal.misfits) | comparison_fields(last, changes)

    question, request = f"Send release {proposal.digest[:12]}?", requests.release_request(study)
    asked = owner, request, question, proposal.misfits
    if approved := is_approved(*asked, yes=yes, digest=digest):
        proposals.approve(owner, proposal)
        declines.take_back(owner, "release")
    report(
        as_json,
        fields | {"approved": approved, "pending": not approved},
        f"Approved {proposal.digest[:12]}. It is in the ledger, and the daemon sends it."
        if approved
        else f"Nothing was sent. {how_to_approve(proposal.digest, proposal.misfits)}",
    )


def _come_back(owner: "OwnerHome", yes: bool, as_json: bool) -> None:
    from inpp.parties.input.withdrawal import come_back

    work = "federated runs" if owner.policy.federated else "validation"
    question = f"Take part in the {work} of {owner.membership.study!r} again?"
    if owner.has_withdrawn and (yes or confirm(question)):
        come_back(owner)
    approved = not owner.has_withdrawn
    report(
        as_json,
        {"approved": approved, "pending": not approved},
        f"The policy releases no rows. This owner {'takes' if approved else 'takes no'} part in "
        f"{work}.",
    )
