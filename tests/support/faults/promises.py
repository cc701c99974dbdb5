"""What must hold in a fault run, judged from the ledgers, the audit log and the files' bytes."""

import hashlib
import itertools
import re
from collections import Counter

import numpy as np

from inpp.models.bundle.archive import Bundle
from inpp.parties.computation.jobs import queue
from inpp.parties.computation.store import audit, releases
from inpp.parties.input.gate import erasures
from inpp.parties.input.steward import upkeep
from inpp.privacy.drafting import released_keys
from inpp.privacy.ledger.entries import (
    AnswerEntry,
    ChargeEntry,
    ErasureEntry,
    PeopleEntry,
    ReceiptEntry,
    ReleaseEntry,
    TalliesEntry,
    WithdrawalEntry,
)
from inpp.privacy.noise.people import PeopleKeys
from inpp.tables import Groups, Release
from inpp.tables.sets import row_bytes
from inpp.tables.tallies import Tallies
from tests.support.faults.cast import DAEMONS
from tests.support.forking import PARSED

# Why a job may end without a model.
_EXPECTED = "died three times|erased people while|is (damaged|missing)|No (owner has|site can)"


def _memberships(run):
    """Each owner's name and home in each study, with that study's own home."""
    return [
        (name, own, each.home) for each in (run, run.second) for name, own in each.owners.items()
    ]


def nothing_acknowledged_is_lost(run):
    for name, home, study in _memberships(run):
        receipts = {entry.of for entry in home.sent(ReceiptEntry)}
        named = releases.contribution_of(study, name)
        approved = home.sent(ReleaseEntry, TalliesEntry)
        acknowledged = max(receipts & {entry.number for entry in approved}, default=0)
        since = [entry.digest for entry in approved if entry.number >= acknowledged]
        taken_back = *erasures.due(home), *home.sent(WithdrawalEntry)
        may_be_none = not acknowledged or any(e.number >= acknowledged for e in taken_back)
        assert named[0].digest in since if named else may_be_none, f"{name}'s release was lost"
    for name in DAEMONS:
        assert run.daemons.running[name].poll() is None, run.daemons.log(name)


def is_up_to_date(run):
    return all(
        releases.held_digest(study, name) == home.decision.digest
        and home.decision.number in {receipt.of for receipt in home.sent(ReceiptEntry)}
        for name, home, study in _memberships(run)
    )


def all_hold(run):
    """Returns counts of what was checked."""
    tally = Counter()
    for name, home, study in _memberships(run):
        found = upkeep.audit(home)
        assert found.was_compared
        assert not found.unknown, "something was sent unrecorded"
        tally += _only_what_stands_was_stored(home, audit.events(study.database, who=name))
        tally += (
            _noised_once(home) if run.kind == "tallies" else _released_once(home, run.tables[name])
        )
        tally["sites that gave validation figures"] += sum(
            e.answer.has_figures for e in home.sent(AnswerEntry)
        )
    return tally + _the_store_is_whole(run) + _no_job_read_damage(run)


def _only_what_stands_was_stored(home, events):
    """In the ledger's order and each once. An erasure deletes a release, which may come again
    only if it holds nobody who was erased."""
    approved, due = home.sent(ReleaseEntry, TalliesEntry), iter(erasures.due(home))
    standing, reached, last = approved, 0, None
    for event in events:
        if event.action == "erased people":
            erasure, last = next(due), None
            standing = [entry for entry in standing if _outlasts(home, entry, erasure)]
        elif event.action == "released":
            first = reached + 1 if last else reached
            later = [e for e in standing if e.number >= first and e.digest == event.detail]
            assert later, "stored twice, never approved, or erased"
            reached, last = later[0].number, event.detail
        elif event.action == "sent again":
            assert event.detail == last, "what was sent again is not what was lost"
    assert next(due, None) is None, "an erasure never arrived"
    done = Counter(event.action for event in events)
    return Counter(
        {
            "releases approved": len(approved),
            "releases stored": done["released"],
            "releases sent again": done["sent again"],
            "erasures carried out": done["erased people"],
            "withdrawals": len(home.sent(WithdrawalEntry)),
        }
    )


def _outlasts(home, entry, erasure):
    """Earlier boxes never do. Earlier tallies do if no batch that they read has an erased key."""
    if entry.number > erasure.number or isinstance(entry, ReleaseEntry):
        return entry.number > erasure.number
    stored = map(home.ledger.attachment, home.ledger.entries(PeopleEntry))
    batches = [PeopleKeys.from_bytes(content).people for content in stored]
    erased = np.concatenate(batches)[list(erasure.counted_rows)]
    charges = home.ledger.entries(ChargeEntry)
    read = {batch for place in entry.draws for batch in charges[place].batches}
    return not any(np.isin(erased, batches[batch]).any() for batch in read)


def _released_once(home, table):
    sent = [Release.from_bytes(home.ledger.attachment(e)) for e in home.sent(ReleaseEntry)]
    cohorts = home.cohorts()
    ids, standing = released_keys(cohorts).ids, home.standing(cohorts)
    assert len(set(ids)) == len(ids), "a record was grouped twice"
    families = standing.families_at(home.decision)
    stays = (families.of_rows >= 0) & ~families.rows_of(standing.erased_families)
    assert sent[-1].coarse.counts.sum() == stays.sum(), "records were lost, or not erased"
    assert len(table) - (~standing.erased_rows).sum() < 3 * sent[-1].encoding.k / 0.9

    def lines(*parts):
        groups = Groups.concatenate(parts)
        return set(row_bytes(groups.boxes.lo, groups.boxes.hi, groups.counts).tolist())

    batches = [c.in_terms_of(home.study.schema, c.safeguards) for c in cohorts]
    final = lines(*(part for batch in batches for part in (batch.coarse, batch.fine)))
    drawn = {}
    for release in sent:
        assert lines(release.coarse, release.fine) <= final, "a record left in two boxes"
        for key, ruled_out in zip(
            release.sets.pseudonyms, release.sets.labels.ruled_out, strict=True
        ):
            if key.any():
                assert drawn.setdefault(bytes(key), bytes(ruled_out)) == bytes(ruled_out)
    return Counter({"records released": len(ids) if home.study_folder == home.folder else 0})


def _noised_once(home):
    """A question is drawn again for the same people only once an erasure has ended the first."""
    charges, erasures = home.ledger.entries(ChargeEntry), home.ledger.entries(ErasureEntry)
    for first, second in itertools.combinations(charges, 2):
        if first.question == second.question and {*first.batches} & {*second.batches}:
            between = (e for e in erasures if first.number < e.number < second.number)
            assert any({*e.batches} & {*first.batches} for e in between), "noised twice"
    drawn = {}
    for entry in home.sent(TalliesEntry):
        with home.ledger.opened(entry) as file:
            for place, counts in zip(entry.draws, Tallies.read(file).counts, strict=True):
                assert drawn.setdefault(place, bytes(counts)) == bytes(counts), "noised twice"
    return Counter({"draws of noise": len(home.sent(ChargeEntry))})


def _the_store_is_whole(run):
    assert run.query("PRAGMA integrity_check")[0][0] == "ok"
    assert len(run.query("SELECT 1 FROM submissions")) == (run.kind == "sets")
    stored = {row["name"]: row for row in run.query("SELECT * FROM stored")}
    paths = list(run.home.folder.glob("[rm]*s/*"))
    assert {str(path.relative_to(run.home.folder)) for path in paths} == stored.keys()
    for name, row in stored.items():
        content = (run.home.folder / name).read_bytes()
        if row["kind"] == "release":
            owner = run.owners[row["whose"]]
            assert (owner.ledger_folder / "files" / hashlib.sha256(content).hexdigest()).exists()
        elif row["kind"] == "model":
            assert Bundle.open(content, run.home.signer).card.model == row["whose"]
    for path in run.folder.glob("model.inpp"):
        assert Bundle.load(path, run.home.signer).card.study == "faults"
    for name in run.daemons.running:
        assert not re.search("Traceback|bug in inpp", log := run.daemons.log(name)), log
    return Counter()


def _no_job_read_damage(run):
    tally, parsed = Counter(), (run.folder / PARSED).read_text().split()
    assert not run.damaged & {*parsed}, "a job trained on a damaged file"
    for job in queue.list_jobs(run.home):
        why = re.search(_EXPECTED, job.reason)
        assert job.state == "done" or why, job.reason
        kind = "validations" if job.HasField("validation") else "trainings"
        tally[f"{kind} {job.state}" + (f": {why[0]}" if why else "")] += 1
    tally["stored files parsed by jobs"] = len(parsed)
    tally["jobs that met damage and started over"] = run.daemons.log("server").count(" stopped. ")
    return tally
