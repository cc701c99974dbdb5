"""`inpp input approve`, when the study asks for tallies."""

from pathlib import Path

from inpp.cli.commands.owner.asking import is_approved
from inpp.cli.entries import set_page_aside
from inpp.cli.output import report, warn
from inpp.parties.input.advice import advise
from inpp.parties.input.approval import comparison, declines, requests
from inpp.parties.input.approval.fit import leaving_misfits
from inpp.parties.input.home import OwnerHome
from inpp.parties.input.private import proposals, tallying
from inpp.parties.input.private.assessment import assess
from inpp.privacy.ledger.entries import TalliesEntry
from inpp.reports.comparison import changes_since, comparison_fields, describe_changes
from inpp.reports.privacy.request import (
    describe_request,
    request_fields,
    request_files,
    request_page,
)
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically
from inpp.tables.records import misfit_fields


def approve_tallies(
    owner: OwnerHome, out: Path, *, yes: bool, digest: str | None, as_json: bool
) -> None:
    """What is approved is the request and its cost. Nobody sees the noise before it has left."""
    study = owner.study
    proposal = proposals.propose(owner, study, by_steward=True)
    warn(*advise(owner, study, population=proposal.population, is_approving=True))
    if not proposals.is_pending(owner, proposal):
        sent = owner.sent(TalliesEntry)[-1].digest
        fields = {"approved": True, "pending": False, "digest": sent}
        report(as_json, fields, f"Nothing is pending: {sent[:12]} is already approved.")
        return
    if digest and (len(digest) < 12 or not proposal.digest.startswith(digest)):
        raise InputError("The pending request has another digest. Review it again.")

    counted, population = proposal.counted, proposal.population
    found = assess(
        counted.records if counted else None,
        study.schema,
        study.encoding,
        proposals.check(owner, proposal),
        counted.batches if counted else None,
        digest=proposal.digest,
        study=study.name,
        hidden=population.hidden,
        notes=population.records.notes,
    )
    changes = changes_since(last := comparison.of_tallies(owner, proposal))
    notes = [*found.notes, *set_page_aside(out, page := request_page(found, changes=changes))]
    for name, text in request_files(found, page).items():
        write_atomically(out / name, text, private=True)
    fields = request_fields(found) | {"report": str(out / "report.html")}
    recipient = f"The study {study.name!r} at {owner.membership.address} asks for {study.encoding}."
    warn(*notes, recipient, *describe_request(out, found))
    warn(*map(str, misfits := leaving_misfits(population.records, study.schema, population.hidden)))
    warn(*describe_changes(changes))
    fields |= misfit_fields(misfits) | comparison_fields(last, changes)

    short = proposal.digest[:12]
    question = f"Draw the noise for request {short}, and send it?"
    if approved := is_approved(
        owner, requests.release_request(study), question, yes=yes, digest=digest
    ):
        fields["release"] = tallying.approve(owner, proposal, page).digest
        declines.take_back(owner, "release")
    report(
        as_json,
        fields | {"approved": approved, "pending": not approved},
        f"Approved {short}. Its noise is drawn and charged, and the daemon sends it."
        if approved
        else f"Nothing was drawn or sent. To approve this request, add --digest {short}.",
    )
