"""What the operator of a study does."""

from contextlib import suppress
from functools import partial
from typing import Annotated, Unpack, cast

from pydantic import Field

from inpp.disclosures.validation.wording import describe_briefly
from inpp.models.bundle.privacy import FROM_TALLIES
from inpp.models.progress import Progress, part_of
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
from inpp.study import description, study_report, waiting
from inpp.study import validation as validating
from inpp.study.arguments import AnyPath, Name, path_or_none, public
from inpp.study.homes import membership_in
from inpp.study.options import EncodingKeywords, TrainingKeywords, chosen, encoding_of, training_of
from inpp.study.results import Notes, OnNote, Result
from inpp.study.signed import SignedModel
from inpp.study.trial.marker import is_in_a_trial
from inpp.study.upkeep import Upkeep
from inpp.tables.guarantee import cautions

_SCORE_SECONDS = 30


class Operator(Upkeep):
    """`home` is the computation party's own, or that of a party invited as an operator.

    `Analyst(home)` fetches the models with the same home.
    """

    @public
    def status(self) -> Result:
        """The parties, pending approvals, jobs and models."""
        client, validated = self._client(), []
        found = client.status()
        if checked := [job.validation.model for job in found.jobs if job.HasField("validation")]:
            with suppress(InppError):  # the model is deleted or damaged, as the rest will say
                validated = describe_briefly(client.evidence.validation(checked[-1]))
        return Result(as_dict(found), describe_status(found, validated), ())

    @public
    def request(self, **options: Unpack[EncodingKeywords]) -> Result:
        """Change what owners are asked for. Without a `preset`, what is left out stays as it is."""
        client = self._client()
        if options.get("preset") is None:
            now = read_encoding(client.status().encoding)
            kept = now.model_dump(mode="json")
            if now.mechanism.is_tallied:  # as the default, so that --k and --q are refused
                kept = now.model_dump(include={"record_epsilon", "delta"})
            options = cast(EncodingKeywords, kept) | chosen(options)
        client.request(encoding := encoding_of(options))
        said = f"Asked owners for {encoding}. `inpp compute status` shows their answers."
        return Result(encoding.model_dump(mode="json"), [said], cautions(encoding.record_epsilon))

    @public
    def cancel(self, job: Annotated[int, Field(ge=0, le=2**31)]) -> Result:
        """End a job that is queued or running."""
        return Result(as_dict(self._client().cancel(job)), [f"Cancelled job {job}."], ())

    @public
    def train(
        self,
        *,
        wait: bool = True,
        progress: Progress | None = None,
        on_note: OnNote | None = None,
        **options: Unpack[TrainingKeywords],
    ) -> Result:
        """Train a model on the releases, or federated. The job goes on if this is interrupted."""
        training, notes = training_of(options), Notes(on_note)
        if not training.federation and {"record_epsilon", "delta"} & {*chosen(options)}:
            raise InputError(
                "Here --record-epsilon and --delta are for a private federated run: add --mode "
                "federated. For tallies, give them to `inpp compute request`."
            )
        client = self._client()
        status = client.status()
        if training.federation:
            notes.add(*cautions(training.federation.record_epsilon))
        released = None if training.federation else status
        notes.add(*(describe_absences(status) if released else describe_declines(status)))
        job = client.submit(training)
        if not wait:
            return Result(as_dict(job), [f"Queued job {job.id}."], notes)
        if on_note:
            on_note(
                f"Queued job {job.id}. It goes on if you leave; "
                f"`inpp compute cancel {job.id}` ends it."
            )
        progress = part_of(progress, "", 0, 1)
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

    @public
    def describe(
        self,
        *,
        out: AnyPath | None = None,
        by_outcome: bool = False,
        record_epsilon: float | None = None,
        delta: float | None = None,
        wait_seconds: Annotated[float, Field(ge=0)] = 300.0,
        overwrite: bool = False,
        progress: Progress | None = None,
    ) -> description.DescriptionResult:
        """Ask each site who its people are. `out` is a folder for the page, CSV and JSON."""
        asked = {"record_epsilon": record_epsilon, "delta": delta, "by_outcome": by_outcome}
        return description.describe(
            self._client(),
            part_of(progress, "", 0, 1),
            cost=description.cost_of(record_epsilon, delta),
            wait_seconds=wait_seconds,
            by_outcome=by_outcome,
            again=waiting.command("describe", self.home, {"out": out, **asked}),
            out=path_or_none(out),
            overwrite=overwrite,
        )

    @public
    def validate(
        self,
        model: str | None = None,
        *,
        out: AnyPath | None = None,
        positive: Name | None = None,
        groups: Annotated[int, Field(ge=2, le=10_000)] | None = None,
        record_epsilon: float | None = None,
        delta: float | None = None,
        wait_seconds: Annotated[float, Field(ge=0)] = 300.0,
        overwrite: bool = False,
        progress: Progress | None = None,
        on_note: OnNote | None = None,
    ) -> validating.ValidationResult:
        """Leave each site out in turn, and pool their figures. By default, of the newest model."""
        asked = {"out": out, "positive": positive, "groups": groups}
        cost = {"record_epsilon": record_epsilon, "delta": delta}
        return validating.validate(
            self._client(),
            part_of(progress, "", 0, 1),
            cost=description.cost_of(record_epsilon, delta),
            wait_seconds=wait_seconds,
            model=model or "",
            groups=groups or 0,
            positive=positive or "",
            again=partial(waiting.command, "validate", self.home, asked | cost),
            out=path_or_none(out),
            overwrite=overwrite,
            on_note=on_note,
        )

    @public
    def report(
        self, model: str | None = None, *, out: AnyPath | None = None, overwrite: bool = False
    ) -> study_report.ReportResult:
        """One page for a paper, by default of the newest model. It asks nothing of any site."""
        signed, is_trial = self._fetch(model or ""), is_in_a_trial(self.home)
        facts = study_report.gather(self._client(), signed, is_trial=is_trial)
        return study_report.report(facts, path_or_none(out), overwrite)

    def _fetch(self, model: str) -> SignedModel:
        fetched = ResultsParty(self.home, membership_in(self.home, Role.OPERATOR)).fetch(model)
        return SignedModel(fetched.bundle, fetched.content)

    def _client(self) -> OperatorClient:
        return OperatorClient(membership_in(self.home, Role.OPERATOR))
