"""`inpp input approve`, when the study asks for tallies."""

from pathlib import Path

from inpp.cli.commands.owner.asking import how_to_approve, is_approved
from inpp.cli.output import report, warn
from inpp.disclosures.boxes.owner.advice import advise
from inpp.disclosures.releases import comparison
from inpp.disclosures.tallies.owner import draws, proposals
from inpp.disclosures.tallies.owner.assessment import assess
from inpp.disclosures.tallies.wording import (
    describe_request,
    request_fields,
    request_files,
    request_page,
)
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.home.population import Adding, read_population
from inpp.parties.input.approval import requests
from inpp.parties.input.steward.exports import set_page_aside
from inpp.privacy.ledger.entries import TalliesEntry
from inpp.reports.comparison import changes_since, comparison_fields, describe_changes
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically
from inpp.tables.records import misfit_fields

_ATTESTATION = (
    "A yes attests that none of these people was ever counted, under any id. Anyone who was, would "
    "spend a second budget."
)


def approve_tallies(
    owner: OwnerHome,
    out: Path,
    adding: Adding | None,
    *,
    yes: bool,
    digest: str | None,
    as_json: bool,
) -> None:
    """What is approved is the request and its cost. Nobody sees the noise before it has left."""
    study = owner.study
    proposal = proposals.propose(owner, study, by_steward=True, adding=adding)
    population = read_population(owner, study.schema)
    if not proposals.is_pending(owner, proposal):
        advice = advise(owner, study, population=population)
        warn(*map(str, population.misfits), *advice)
        sent = owner.sent(TalliesEntry)[-1].digest
        fields = {"approved": True, "pending": False, "digest": sent, "notes": advice}
        said = "The table has changed since. " if advice else "Nothing is pending. "
        report(as_json, fields, f"{said}The tallies {sent[:12]} are already approved.")
        return
    budget, counted = proposals.check(owner, proposal), proposal.counted(population)
    draws.check_nobody_has_gone(owner, proposal, population)
    shown = proposal.digest(owner.recipient, population)
    if digest and (len(digest) < 12 or not shown.startswith(digest)):
        raise InputError("The pending request has another digest. Review it again.")

    found = assess(
        counted.records if counted else None,
        study.schema,
        study.encoding,
        budget,
        proposal.payers if counted else None,
        proposal.cost if counted else None,
        digest=shown,
        study=study.name,
        hidden=population.hidden,
        notes=population.records.notes,
    )
    changes = changes_since(last := comparison.of_tallies(owner, proposal, counted))
    notes = [*found.notes, *set_page_aside(out, page := request_page(found, changes=changes))]
    for name, text in request_files(found, page).items():
        write_atomically(out / name, text, private=True)
    recipient = f"The study {study.name!r} at {owner.membership.address} asks for {study.encoding}."
    warn(*notes, recipient, *describe_request(out, found), *describe_changes(changes))
    misfits = counted.misfits if counted else []
    fields = request_fields(found) | {"report": str(out / "report.html")}
    fields |= misfit_fields(misfits) | comparison_fields(last, changes)

    question = f"Draw the noise for request {shown[:12]}, and send it?"
    if proposal.adding == Adding.NEW_PEOPLE:
        warn(_ATTESTATION)
    asked = owner, requests.release_request(study), question, misfits
    if approved := is_approved(*asked, yes=yes, digest=digest):
        fields["release"] = draws.approve(owner, shown, page, adding).digest
        declines.take_back(owner, "release")
    report(
        as_json,
        fields | {"approved": approved, "pending": not approved},
        f"Approved {shown[:12]}. Its noise is drawn and charged, and the daemon sends it."
        if approved
        else f"Nothing was drawn or sent. {how_to_approve(shown, misfits)}",
    )
