"""The kind of run that trains a network without noise."""

from collections.abc import Sequence
from dataclasses import replace

from inpp.disclosures.kind import Asked
from inpp.disclosures.runs.owner.consent import RunProposal, run_kind
from inpp.disclosures.runs.owner.rows import draft_rows
from inpp.federated.plan import RunPlan
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import Entry, RunEntry
from inpp.privacy.policy import Refusal
from inpp.storage.errors import plural
from inpp.tables import Records


class PlainRun(RunProposal):
    rows: Records

    def __init__(self, home: OwnerHome, asked: Asked[RunPlan]) -> None:
        super().__init__(home, asked)
        self._draft, rows = draft_rows(home, home.study, asked.seed)
        study = home.study.schema
        self.rows = replace(rows, boxes=study.select(rows.boxes, self._plan.schema_in(study)))
        if not len(self.rows):
            raise Refusal("The owner's policy leaves it no rows to train on.")
        if self._plan.loss == "unbiased" and self.rows.labels.epsilons.any():
            raise Refusal(
                "The owner's label sets are randomised, which would bias the unbiased loss. "
                "Use --loss log."
            )

    def summary(self) -> str:
        plan = self._plan
        kind = "exact row" if self._home.policy.federated_rows == "exact" else "interval row"
        sent = "masked, in secure sums" if plan.secure else "unmasked"
        summary = (
            f"{plural(plan.rounds, 'round')} of the {plan.loss} loss on "
            f"{plural(len(self.rows), kind)}, without noise. Counts by set size and updates are "
            f"sent {sent}."
        )
        return " ".join([summary, *self._particulars()])

    def _begun_since(self, number: int) -> set[str]:
        """Give the runs of other jobs. One yes covers all of a job's, as in a validation."""
        since = [each for each in self._home.sent(RunEntry) if each.number > number]
        return {each.run for each in since if each.plan and each.job != self._plan.job}

    def _preparations(self) -> Sequence[Entry]:
        return self._home.batch_entry(self._draft)


PLAIN_RUN = run_kind("a federated run without noise", PlainRun)
