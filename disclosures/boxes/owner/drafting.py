"""Drafting the release of boxes that a study asks for."""

from dataclasses import dataclass
from functools import cached_property

from inpp.disclosures.boxes.owner.drafts import PendingDraft
from inpp.disclosures.kind import digest_of
from inpp.disclosures.libraries import require_libraries
from inpp.home.owner import OwnerHome
from inpp.privacy.drafting import Draft, draft_release
from inpp.privacy.encoders import Safeguards
from inpp.privacy.ledger.changes import Changes
from inpp.privacy.ledger.matches import MatchedTable
from inpp.privacy.policy import Policy
from inpp.privacy.randomness import Randomness
from inpp.protocol.messages import Study
from inpp.storage.errors import InputError


@dataclass(frozen=True, eq=False)
class Drafted:
    """A draft, and all that it was made from."""

    home: OwnerHome
    draft: Draft
    study: Study
    policy: Policy
    matched: MatchedTable
    safeguards: Safeguards
    changes: Changes
    left_out: frozenset[int]

    @cached_property
    def digest(self) -> str:
        return self.draft.release.digest()


def draft_for(
    home: OwnerHome, study: Study, seed: int | None = None, *, vouched: bool = False
) -> Drafted:
    """Draft what would be sent. Raises `Refusal` if the policy or the ledger forbids the request.

    A draft is kept on disk until anything that it was made from changes, so the steward approves
    the very bytes that were shown, whichever process drew them.
    """
    with home.lock:
        policy, cohorts = home.policy, home.cohorts()
        policy.check(study.encoding, study.schema)
        require_libraries("boxes and their risk report", "scipy", "matplotlib")
        matched, safeguards = home.read_matched(study.schema, policy, cohorts)
        changes = Changes.of(matched)
        left_out = home.standing(cohorts).left_out(changes, study.encoding.q)
        answered = home.exact_answers()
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
            *(answer.model_dump(mode="json") for answer in answered),
        ]
        basis = digest_of(*parts)

        draft = PendingDraft(home.study_folder).load(basis)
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
                answered=answered,
                randomness=Randomness(None if seed is None else f"{seed} {len(cohorts)}".encode()),
            )
            PendingDraft(home.study_folder).save(basis, draft)
        if draft.release.is_empty:
            raise InputError(
                "Nothing can be released: every box was erased, or stands for someone who is no "
                "longer in the table. Check that the table is whole. New people can still be "
                "added. Without ids, a row that is read differently since an upgrade or a new "
                "reading option counts as gone too: it has left once, and is not grouped again."
            )
        return Drafted(home, draft, study, policy, matched, safeguards, changes, left_out)
