"""From a study's request to a release in the ledger. Only what is in the ledger is ever sent."""

import hashlib
from dataclasses import dataclass
from typing import Literal

from inpp.disclosures.boxes.owner.drafts import PendingDraft, PendingReports
from inpp.home.misfits import check_fit, leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.privacy.drafting import Draft, draft_release
from inpp.privacy.encoders import Safeguards
from inpp.privacy.ledger.changes import Changes
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.privacy.ledger.matching import MatchedTable
from inpp.privacy.policy import Policy
from inpp.privacy.randomness import Randomness
from inpp.protocol.messages import Study
from inpp.storage.errors import InputError
from inpp.storage.values import canonical_json
from inpp.tables.records import Misfit


@dataclass(frozen=True, eq=False)
class Proposal:
    """A draft, and all that it was made from."""

    draft: Draft
    digest: str
    study: Study
    policy: Policy
    matched: MatchedTable
    safeguards: Safeguards
    changes: Changes
    left_out: frozenset[int]

    @property
    def misfits(self) -> list[Misfit]:
        """Those that stop it. Boxes that were made before may leave again whatever the table is."""
        if self.draft.cohort is None:
            return []
        hidden = self.safeguards.never_release
        return leaving_misfits(self.matched.records, self.study.schema, hidden, self.policy)


def propose(
    home: OwnerHome, study: Study, seed: int | None = None, *, vouched: bool = False
) -> Proposal:
    """What would leave now. Raises `Refusal` if the policy or the ledger forbids the request.

    A draft is kept on disk until anything that it was made from changes, so the steward approves
    the very bytes that were shown, whichever process drew them.
    """
    with home.lock:
        policy, cohorts = home.policy, home.cohorts()
        policy.check(study.encoding, study.schema)
        matched, safeguards = home.read_matched(study.schema, policy, cohorts)
        changes = Changes.of(matched)
        left_out = home.standing(cohorts).left_out(changes, study.encoding.q)
        parts = [
            *(home.recipient, study.schema.hash, str(study.encoding)),
            policy.without_ceilings().model_dump_json(),  # or moving one would draw new figures
            *(
                safeguards.model_dump_json(),
                matched.keys.digest(),
                len(cohorts),
                home.membership.name,
            ),
            *sorted(left_out),
        ]
        basis = hashlib.sha256(canonical_json(parts)).hexdigest()

        draft = PendingDraft(home.folder).load(basis)
        if draft is None or (draft.census.vouched and not vouched):
            draft = draft_release(
                matched,
                study.schema,
                study.encoding,
                safeguards,
                terms=policy.terms,
                key=home.labelling_key if policy.pseudonyms else None,
                holdout_share=policy.holdout_share,
                vouched=vouched,
                left_out=left_out,
                randomness=Randomness(None if seed is None else f"{seed} {len(cohorts)}".encode()),
            )
            PendingDraft(home.folder).save(basis, draft)
        if draft.release.is_empty:
            raise InputError(
                "Nothing can be released: every box was erased, or stands for someone who is no "
                "longer in the table. Check that the table is whole. New people can still be "
                "added. Without ids, a row that is read differently since an upgrade or a new "
                "reading option counts as gone too: it has left once, and is not grouped again."
            )
        digest = draft.release.digest()
        return Proposal(draft, digest, study, policy, matched, safeguards, changes, left_out)


def is_approved(home: OwnerHome, proposal: Proposal) -> bool:
    decision = home.decision
    return isinstance(decision, ReleaseEntry) and decision.digest == proposal.digest


def approve(home: OwnerHome, shown: Proposal) -> None:
    """The steward's yes to what was shown. It lapses if anything has changed since."""
    with home.lock:
        current = propose(home, home.study, vouched=shown.draft.census.vouched)
        if current.digest != shown.digest:
            raise InputError(
                "The table, the policy or the request changed while you were reading, so nothing "
                "was approved. Run `inpp input approve` again."
            )
        record(home, current, approval="manual")


def record(home: OwnerHome, proposal: Proposal, *, approval: Literal["manual", "auto"]) -> None:
    """Write a proposal to the ledger, and so fix its records' groups for good. Hold the lock."""
    if is_approved(home, proposal):
        return
    check_fit(proposal.misfits)
    batches, release = home.batch_entry(proposal.draft), proposal.draft.release
    file = home.ledger.attach(release.to_bytes())
    entry = ReleaseEntry.of(release, file, proposal.study.schema, approval)
    if report := PendingReports(home.folder).load(proposal.digest):
        entry = entry.model_copy(update={"report": home.ledger.attach(report)})
    home.record(*batches, entry.without(proposal.left_out))
    PendingDraft(home.folder).discard()
    PendingReports(home.folder).discard()
