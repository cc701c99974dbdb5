"""`inpp input`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp.cli.logs import start_log
from inpp.cli.options import (
    DEFAULT_HOME,
    Device,
    Home,
    Json,
    LogFormat,
    ModelId,
    Overwrite,
    PersonColumn,
    Seed,
    WithParent,
    Yes,
    with_reading,
)
from inpp.cli.output import confirm, grid_lines, progress_bar, report, table, warn

if TYPE_CHECKING:
    from inpp.parties.input.home import OwnerHome
    from inpp.tables.reading import ReadOptions

app = typer.Typer(help="Take part as a data owner.")


@app.command()
@with_reading
def serve(
    reading: "ReadOptions",
    file: Annotated[Path | None, typer.Argument()] = None,
    id_column: Annotated[
        str | None,
        typer.Option(metavar="COL", help="Identifies records across edits. It never leaves."),
    ] = None,
    person_column: PersonColumn = None,
    home: Home = DEFAULT_HOME,
    seed: Annotated[int | None, typer.Option(hidden=True)] = None,
    log_format: LogFormat = "text",
    with_parent: WithParent = False,
) -> None:
    """Stay connected, and release what your policy allows.

    FILE is your table. It is remembered, with how to read it, so you need name it only once.
    """
    from inpp.parties.input import daemon
    from inpp.parties.input.home import OwnerHome
    from inpp.parties.lifetime import sole_daemon, until_stopped

    owner = OwnerHome(home)
    start_log(log_format)
    if seed is not None:
        warn("Warning: whoever guesses --seed can redo the random choices. Use it only in trials.")
    with until_stopped(with_parent=with_parent), sole_daemon(home):
        columns = {"id_column": id_column, "person_column": person_column}
        owner.use_table(file, reading.model_copy(update=columns))
        daemon.serve(owner, seed)


@app.command()
def approve(
    yes: Yes = False,
    digest: Annotated[
        str | None, typer.Option(help="Approve without asking, if this is the release's digest.")
    ] = None,
    new_rows: Annotated[
        bool, typer.Option("--new-rows", help="Vouch that no waiting row is an edited one.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For the report. [default: HOME/review]")
    ] = None,
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Review the pending release, and let it leave.

    You see its risk report first. The bytes that you approve are the bytes that are sent.
    """
    from inpp.cli.destinations import check_outputs, kinds
    from inpp.cli.entries import set_page_aside
    from inpp.parties.input import proposals
    from inpp.parties.input.advice import advise
    from inpp.parties.input.home import OwnerHome
    from inpp.parties.input.reviews import keep, review_of
    from inpp.reports.review import describe_review, write_review
    from inpp.reports.risk.page import risk_page
    from inpp.tables import InputError

    owner = OwnerHome(home)
    if owner.policy.is_federated_only:
        _come_back(owner, yes, as_json)
        return
    out = out or home / "review"
    check_outputs(kinds.review_in(out), overwrite=overwrite, inputs=[owner.table_path])
    study = owner.study
    proposal = proposals.propose(owner, study, vouched=new_rows)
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
    assessment, page = review.assessment, review.page or risk_page(review.assessment)
    keep(owner, review.model_copy(update={"page": page}))
    notes = [*matched.records.notes, *draft.census.sentences(study.encoding.k)]
    notes += set_page_aside(out, page)
    fields = write_review(out, assessment, page, draft.release, study.schema)
    recipient = f"The study {study.name!r} at {owner.membership.address} asks for {study.encoding}."
    warn(*notes, recipient, *describe_review(out, assessment, proposal.policy.ceilings))

    approved = yes or bool(digest or confirm(f"Send release {proposal.digest[:12]}?"))
    if approved:
        proposals.approve(owner, proposal)
    report(
        as_json,
        fields | {"approved": approved, "pending": not approved},
        f"Approved {proposal.digest[:12]}. It is in the ledger, and the daemon sends it."
        if approved
        else f"Nothing was sent. To approve this release, add --digest {proposal.digest[:12]}.",
    )


def _come_back(owner: "OwnerHome", yes: bool, as_json: bool) -> None:
    from inpp.parties.input.withdrawal import come_back

    question = f"Take part in the federated runs of {owner.membership.study!r} again?"
    if owner.has_withdrawn and (yes or confirm(question)):
        come_back(owner)
    approved = not owner.has_withdrawn
    report(
        as_json,
        {"approved": approved, "pending": not approved},
        f"The policy releases no rows. This owner {'takes' if approved else 'takes no'} part in "
        "federated runs.",
    )


@app.command()
def share_key(
    out: Annotated[Path | None, typer.Option(help="[default: NAME.labelkey]")] = None,
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Write the key with which your labellers name your records. The file is a secret."""
    from inpp.cli.destinations import check_outputs, kinds
    from inpp.parties.input import disclosing
    from inpp.parties.input.home import OwnerHome

    owner = OwnerHome(home)
    out = out or Path(f"{owner.membership.name}.labelkey")
    check_outputs({out: kinds.LABELLING_KEY}, overwrite=overwrite, inputs=[owner.table_path])
    disclosing.share_key(owner, out)
    report(
        as_json,
        {"key": str(out)},
        f"Wrote {out}. Send it privately to your labellers, and never to the operator: with it, "
        "whoever knows an id can find that record in your release.",
    )


@app.command()
def ledger(
    export: Annotated[
        int | None,
        typer.Option(metavar="ENTRY", help="Write a release's boxes and report into --out."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where --export writes.")] = Path(),
    overwrite: Overwrite = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """List and verify all that has left this home."""
    from inpp.cli.entries import export_release
    from inpp.parties.input.home import OwnerHome

    owner = OwnerHome(home)
    book = owner.ledger
    entries = book.verify()
    if export is not None:
        inputs = [owner.table_path]
        written, notes = export_release(book, export, out, overwrite=overwrite, inputs=inputs)
        warn(*notes)
        report(as_json, {"files": written}, f"Wrote {', '.join(written)}.")
        return
    head = entries[-1].hash if entries else None
    rows = ((e.number, e.time, e.study, e.KIND, e.describe()) for e in entries)
    report(
        as_json,
        {"verified": True, "public_key": book.public_key, "head": head}
        | {"entries": [entry.as_stored() for entry in entries]},
        table(("Entry", "Time", "Study", "Kind", ""), rows),
        "",
        f"Verified: the chain of {len(entries)} entries, their signatures and their files.",
        f"Key   {book.public_key}",
        f"Head  {head or '-'}",
    )


@app.command()
def withdraw(yes: Yes = False, home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """Delete your release at the computation party.

    Any model that holds its boxes is deleted too.
    """
    from inpp.parties.input import withdrawal
    from inpp.parties.input.home import OwnerHome
    from inpp.protocol.messages import as_dict

    owner = OwnerHome(home)
    if not (answer := yes or confirm(f"Withdraw from {owner.membership.study!r}?")):
        warn("Nothing was withdrawn.")
        raise typer.Exit(2 if answer is None else 1)
    reply = withdrawal.withdraw(owner)
    report(
        as_json,
        as_dict(reply),
        "The release is deleted." if reply.release_deleted else "The study held no release.",
        f"Deleted, since they held its boxes: {', '.join(reply.deleted_models) or 'no model'}.",
        f"Marked, since they learned from it: {', '.join(reply.marked_models) or 'no model'}.",
        *["Labellers' sets for your records are deleted too."] * bool(reply.submissions_deleted),
        "Copies of models that were already fetched remain. The ledger still remembers the groups.",
    )


@app.command()
def personalise(
    model: ModelId = "",
    out: Annotated[Path | None, typer.Option(help="[default: HOME/personalised.inpp]")] = None,
    overwrite: Overwrite = False,
    test: Annotated[
        Path | None, typer.Option(help="Compare on this table, not on the held-out rows.")
    ] = None,
    device: Device = "auto",
    seed: Seed = None,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Tune the joint model on your raw rows. Sends nothing."""
    from inpp.cli.destinations import check_outputs, kinds
    from inpp.parties.input import personalising
    from inpp.parties.input.home import OwnerHome
    from inpp.reports.scores import comparisons
    from inpp.reports.scores.evaluation import describe_guessing
    from inpp.storage.files import write_atomically

    owner, out = OwnerHome(home), out or home / "personalised.inpp"
    check_outputs({out: kinds.MODEL}, overwrite=overwrite, inputs=[owner.table_path, test])
    with progress_bar() as progress:
        result = personalising.personalise(
            owner, model, test=test, device=device, seed=seed, progress=progress
        )
    write_atomically(out, result.bundle.seal(owner.ledger.signing_key), private=True)
    warn(*result.notes)
    joint, tuned = result.scores["joint"], result.scores["personalised"]
    report(
        as_json,
        result.summary | {"model": str(out)},
        *comparisons.describe_test(joint),
        *grid_lines(comparisons.model_grid(result.scores)),
        describe_guessing(joint),
        *comparisons.describe_loss(tuned, joint, result.worse_by),
        f"Wrote {out}. It has learned from raw rows, so guard it as you guard them.",
    )
