"""What the operator of a study does."""

from contextlib import suppress
from typing import TYPE_CHECKING

from inpp.disclosures.tallies.drowning import drowning
from inpp.disclosures.validation.wording import describe_briefly
from inpp.models.bundle.privacy import FROM_TALLIES
from inpp.models.progress import part_of
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.results.party import ResultsParty
from inpp.protocol.identity import Role
from inpp.protocol.messages import as_dict, read_encoding
from inpp.rendering.text import Part
from inpp.reports.federation.regression import coefficient_fields, describe_regression
from inpp.reports.status import (
    describe_absences,
    describe_contributors,
    describe_declines,
    describe_scores,
    describe_status,
    model_fields,
)
from inpp.reports.wording import describe_labels
from inpp.storage.errors import InppError, InputError
from inpp.study.arguments import path_or_none, public, takes
from inpp.study.homes import membership_in
from inpp.study.options.groups import Cost
from inpp.study.options.operator import (
    Cancel,
    Choose,
    Describe,
    Report,
    Request,
    Run,
    Train,
    Validate,
)
from inpp.study.results import Notes, Result, describe_queued
from inpp.study.signed import SignedModel
from inpp.study.trial.marker import is_in_a_trial
from inpp.study.upkeep import Upkeep
from inpp.tables.guarantee import cautions

if TYPE_CHECKING:  # each loads with its own call, so that the other commands start sooner
    from inpp.study.description import DescriptionResult
    from inpp.study.plans.results import PlanResult
    from inpp.study.study_report import ReportResult
    from inpp.study.validation import ValidationResult

_SCORE_SECONDS = 30


class Operator(Upkeep):
    """Runs a study, from the computation party's `home` or that of an invited operator.

    `Analyst(home)` fetches the models with the same home.
    """

    @public
    def status(self) -> Result:
        """Show the parties, pending approvals, jobs and models."""
        client, validated = self._client(), []
        found = client.status()
        checked = [job.validation.model for job in found.jobs if job.HasField("validation")]
        if checked:
            with suppress(InppError):  # the model is deleted or damaged, as the rest will say
                validated = describe_briefly(client.evidence.validation(checked[-1]))
        return Result(as_dict(found), describe_status(found, validated), ())

    @takes(Request)
    def request(self, options: Request) -> Result:
        """Change what owners are asked for. Without a `preset`, what is left out stays as it is."""
        client, kept = self._client(), {}
        if not options.preset:
            now = read_encoding(client.status().encoding)
            kept = now.model_dump(mode="json")
            if now.mechanism.is_charged:  # as the default, so that --k and --q are refused
                kept = now.model_dump(include={"record_epsilon", "delta"})
        encoding = options.request(kept)
        client.request(encoding)
        said = f"Asked owners for {encoding}. `inpp compute status` shows their answers."
        notes = cautions(encoding.record_epsilon)
        if encoding.mechanism.is_charged:
            notes += drowning(client.schema(), encoding.cost)
        return Result(encoding.model_dump(mode="json"), [said], notes)

    @takes(Cancel)
    def cancel(self, options: Cancel) -> Result:
        """End a job that is queued or running."""
        job = self._client().cancel(options.job)
        return Result(as_dict(job), [f"Cancelled job {job.id}."], ())

    @takes(Train)
    def train(self, options: Train) -> Result:
        """Train a model on the releases, or federated. The job goes on if this is interrupted."""
        training, notes = options.training, Notes(options.on_note)
        if not training.federation and options.given(Cost):
            raise InputError(
                "Here --record-epsilon and --delta are for a private federated run: add --mode "
                "federated. For tallies, give them to `inpp compute request`.",
                code="unused-option",
            )
        client = self._client()
        status = client.status()
        if training.federation:
            notes.add(*cautions(training.federation.record_epsilon))
        released = None if training.federation else status
        notes.add(*(describe_absences(status) if released else describe_declines(status)))
        job = client.submit(training)
        if not options.wait:
            return Result(as_dict(job), [f"Queued job {job.id}."], notes)
        if options.on_note:
            options.on_note(describe_queued(job.id))
        progress = part_of(options.progress, "", 0, 1)
        job = client.follow(job, progress)
        progress("waiting for the owners' scores", 1)
        model = client.await_scores(job.models[-1], _SCORE_SECONDS)
        scores = model_fields(model, "scores", "holdout_accuracy", "holdout", "not_scored")
        tallies = (
            self._fetch(model.id).bundle.card.tallies if model.learner == FROM_TALLIES else None
        )
        parts: list[Part] = [
            f"Trained {' and '.join(job.models)} on {describe_contributors(model, released)}.",
            *(describe_labels(job.labels) if job.HasField("labels") else ()),
            *describe_scores(model, tallies),
        ]
        fields = as_dict(job) | {"model": model.id} | scores
        if training.is_regression:
            bundle = self._fetch(model.id).bundle
            fit = bundle.card.federation and bundle.card.federation.regression
            assert fit
            parts += describe_regression(fit, bundle.schema)
            fields |= coefficient_fields(fit)
        return Result(fields, parts, notes)

    @takes(Run)
    def run(self, options: Run) -> "PlanResult":
        """Carry out a plan, which is a TOML file or a dict of its keys, as far as it can be now."""
        from inpp.study.plans.results import run_plan

        return run_plan(self._client(), self.home, options, is_trial=is_in_a_trial(self.home))

    @takes(Choose)
    def choose(self, options: Choose) -> Result:
        """Make a model, or an analysis's latest, the study's own."""
        model = self._client().choose(options.model)
        return Result({"model": model.id}, [f"The study's model is now {model.id}."], ())

    @takes(Describe)
    def describe(self, options: Describe) -> "DescriptionResult":
        """Ask each site who its people are. `out` is a folder for the page, CSV and JSON."""
        from inpp.study.description import describe

        return describe(self._client(), self.home, options)

    @takes(Validate)
    def validate(self, options: Validate) -> "ValidationResult":
        """Leave each site out in turn, and pool their figures. By default, of the study's model."""
        from inpp.study.validation import validate

        return validate(self._client(), self.home, options)

    @takes(Report)
    def report(self, options: Report) -> "ReportResult":
        """Write one page for a paper, by default of the study's model. It asks no site."""
        from inpp.study import study_report

        signed, is_trial = self._fetch(options.model), is_in_a_trial(self.home)
        facts = study_report.gather(self._client(), signed, is_trial=is_trial)
        return study_report.report(facts, path_or_none(options.out), options.overwrite)

    def _fetch(self, model: str) -> SignedModel:
        fetched = ResultsParty(self.home, membership_in(self.home, Role.OPERATOR)).fetch(model)
        return SignedModel(fetched.bundle, fetched.content)

    def _client(self) -> OperatorClient:
        return OperatorClient(membership_in(self.home, Role.OPERATOR))
