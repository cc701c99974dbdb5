"""One simulation, from empty homes to a scored model."""

import json
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from inpp.disclosures.guarantee import describe_guarantee, most_spent
from inpp.disclosures.runs.owner.rows import rows_for_federation
from inpp.disclosures.scores.wording import score_fields
from inpp.disclosures.tallies.drowning import drowning
from inpp.federated.regression import plausible
from inpp.federated.regression.terms import check_site_terms
from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.models.formula_options import read_formula
from inpp.models.progress import part_of
from inpp.parties.computation.jobs.queue import check_device
from inpp.reports.federation.regression import coefficient_fields, describe_regression
from inpp.reports.study.analyses import analyses_grid
from inpp.reports.study.facts import TrialFacts
from inpp.reports.wording import describe_labels
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically
from inpp.study import study_report
from inpp.study.analyst import Analyst
from inpp.study.destinations import kinds
from inpp.study.options.local import Simulate
from inpp.study.plans.files import read_plan
from inpp.study.plans.results import outputs_of
from inpp.study.results import Notes
from inpp.study.signed import SignedModel
from inpp.study.trial import evidence, plans
from inpp.study.trial.folder import TrialFolder
from inpp.study.trial.inputs import TrialInputs
from inpp.study.trial.labels import Labelling
from inpp.study.trial.people import hold_out_together
from inpp.study.trial.processes import Processes
from inpp.study.trial.scores import Baselines, Split, TrialScores, score_trial, train_baselines
from inpp.study.trial.setup import Setup
from inpp.study.trial.summary import TrialResult, describe_trial
from inpp.tables import Records
from inpp.tables.guarantee import GROUPS, cautions
from inpp.tables.tallies import TallyLayout

_MODELS = ("model1.inpp", "model.inpp")
_OUTPUTS = {
    **dict.fromkeys(_MODELS, kinds.MODEL),
    **dict.fromkeys(("model1.html", "model.html"), kinds.CARD),
    "result.json": kinds.json_object("a simulation's result", "test_rows", "min_group", "homes"),
}
_SCORE_SECONDS = 120
_FITS_FEWER = (
    "The simulation tests on a tenth of the people, and fits the regression on the rest. "
    "With --test FILE it fits on all, as a real study does."
)


class Simulation:
    """A study in the folder `out`. Without `options.out`, the result names nothing in it."""

    def __init__(self, out: Path, options: Simulate, read: Sequence[Path | None] = ()) -> None:
        """Refuse what can be refused before anything is written. `read` are the user's files."""
        self._out, self._options, self._started = out, options, time.monotonic()
        self._encoding, self._training = options.asked, options.training
        training = options.training
        self._labelling = labelling = Labelling(
            options.terms(), options.unlabelled, options.labellers
        )
        outputs = _OUTPUTS | evidence.outputs_of(options)
        if options.plan is not None:
            outputs |= outputs_of(
                [each.name for each, _ in read_plan(options.plan).analyses] or [""]
            )
        self._folder = TrialFolder(out, outputs, read, options.overwrite)
        self._homes = self._folder.homes
        check_device(training.device)
        has_sets = labelling.terms.hidden or labelling.unlabelled > 0
        training.check(label_sets=has_sets and not self._releases_tallies)
        if self._releases_tallies and (labelling.terms.hidden or labelling.labellers):
            raise InputError(
                "Tallies count each class, and already hide every label. Leave out --labels "
                "and --labellers, or train on label sets with --mode federated. "
                f"Or else: {GROUPS}",
                code="unused-option",
            )
        if training.is_regression and labelling.terms.hidden:
            raise InputError(
                "A pooled regression needs exact labels. Leave --labels out, or train a linear "
                "model on label sets with --mode federated --learner linear.",
                code="unused-option",
            )
        if training.federation and (labelling.labellers or training.federation.start_from):
            raise InputError(
                "In a federated simulation no owner releases rows, so there is nothing for "
                "--labellers to label and no model for --start-from. Leave them out.",
                code="unused-option",
            )
        self._folder.check()

    @property
    def _releases_tallies(self) -> bool:
        return self._encoding.mechanism.payload == "tallies" and not self._training.federation

    def _prepare(self, inputs: TrialInputs, notes: Notes) -> TrialInputs:
        """Refuse tables that do not suit the study, and hold rows out where no owner would."""
        options, federation = self._options, self._training.federation
        self._labelling.check(inputs.schema)
        if not federation:
            self._encoding.check_outcome(inputs.schema)
        inputs.schema.without(self._training.leave_out)  # refuses an unknown column
        if federation and len(inputs.owners) < federation.quorum:
            raise InputError(
                f"The run needs {federation.quorum} clients. Use more --owners"
                f"{'' if federation.guarantee else ', or --aggregation plain'}."
            )
        if options.validates:
            evidence.check_validation(self._training, self._labelling, len(inputs.owners))
        if options.compare:
            inputs.schema.refuse_axis("--compare", "Leave it out.")
            evidence.check_score(options.compare, inputs.schema, notes)
        cost = options.guarantee
        if cost:
            inputs.schema.check_for_budget()
            notes.add(*cautions(cost.epsilon))
        if self._releases_tallies:
            TallyLayout(inputs.schema).check_size()
            people = sum(own.count_people() for own in inputs.owners.values())
            notes.add(*drowning(inputs.schema, self._encoding.cost, people, len(inputs.owners)))
        is_regression = self._training.is_regression
        if federation and is_regression:
            read_formula(federation, inputs.schema, federation.leave_out)  # refuses bad terms
            check_site_terms(federation, inputs.schema)
            inputs = _with_plausible_values(inputs, federation.leave_out, notes)
        if (cost or is_regression or options.plan) and not inputs.test:  # they read everyone
            held = hold_out_together(inputs.owners, self._encoding.k, self._training.seed)
            inputs = replace(inputs, **held._asdict())
            if is_regression:
                notes.add(_FITS_FEWER)
        return inputs

    def run(self, inputs: TrialInputs, notes: Notes) -> TrialResult:
        options = self._options
        plan = None if options.plan is None else plans.check_plan(options, inputs)
        inputs, training = self._prepare(inputs, notes), self._training
        if plan:
            main = plan.terms.analyses[0]
            training = plan.trainings[main.name].model_copy(update={"sites": main.sites})
        processes = Processes(self._homes / "logs")
        setup = Setup(self._homes, inputs, self._labelling, processes, notes, options, plan)
        self._folder.clear(setup.parties)
        with ExitStack() as stack:
            if not options.keep_tables:
                stack.callback(self._folder.remove_tables, inputs.owners)
            progress = stack.enter_context(processes).watching(part_of(options.progress, "", 0, 1))
            operator, owned = setup.start_parties(progress)
            split = self._split(inputs, owned).as_used(inputs.schema, training)
            job, raw, reached = None if plan else operator.submit(training), Baselines(), 0.1
            if options.baselines:  # here, while the computation party's worker trains
                step, reached = part_of(progress, "", reached, 0.8), 0.8
                raw = train_baselines(split, training.schema_in(inputs.schema), training, step)
            step = part_of(progress, "", reached, 0.95)
            done = None if job else plans.carry_out(operator, self._homes, options, inputs, step)
            if done:
                notes.add(*done.notes)
                job = next(j for j in operator.status().jobs if done.analyses[0]["id"] in j.models)
            assert job
            job = operator.follow(job, step)
            notes.add(*(describe_labels(job.labels) if job.HasField("labels") else ()))
            progress("The results party is fetching the models", 0.95)
            record = operator.await_scores(job.models[-1], _SCORE_SECONDS)
            analyst = Analyst(self._homes / "analyst")
            for name, file in zip(job.models, _MODELS, strict=True):
                analyst.download(name, out=self._out / file, overwrite=True)
            step = part_of(progress, "", 0.95, 1)
            if done:
                found = evidence.of_plan(operator, options, done)
            else:
                found = evidence.gather(operator, self._homes / "compute", options, step, notes)
            signed = SignedModel.of(self._out / _MODELS[1])
            facts = study_report.gather(operator, signed, is_trial=True)

        first, model = Bundle.load(self._out / _MODELS[0]), signed.bundle
        card, groups = model.card, [each.min_group for each in model.card.contributions]
        scores = score_trial(first, model, split, raw)
        facts = replace(facts, trial=self._facts(inputs, scores))
        if done and inputs.test:
            facts = replace(
                facts, analyses=plans.tested(facts.analyses, inputs.test, inputs.schema)
            )
            found.fields |= plans.fields_of(done, facts.analyses)
            found.parts = ["", analyses_grid(facts.analyses)]
        result = {
            **scores.fields,
            **score_fields(record),
            "min_group": min(groups, default=0) or None,
            "owners": list(record.owners),
            "mode": "federated" if card.federation else "inpp",
            "labels": "sets" if self._labelling.terms.hidden else "exact",
            "label_sets": card.labels and card.labels.model_dump(),
            "federation": card.federation and card.federation.model_dump(),
            **self._encoding.model_dump(mode="json"),
            **most_spent(facts.spending),
            **found.fields,
            "learner": record.learner,
            "device": model.card.fit.device,
            "seconds": round(time.monotonic() - self._started, 1),
            "model": str((self._out / "model.inpp").resolve()),
            "card": str((self._out / "model.html").resolve()),
            "homes": [str((self._homes / name).resolve()) for name in record.owners],
        }
        regression = card.federation and card.federation.regression
        if regression:
            result |= coefficient_fields(regression)
        if not options.out:
            result |= {"model": None, "card": None, "homes": []}
        write_atomically(self._out / "result.json", json.dumps(result, indent=2))
        so_far = card.model_copy(update={"privacy": facts.spending})  # with the answers' cost
        parts = describe_trial(result, scores, describe_guarantee(so_far, model.schema))
        if regression:
            parts = [*describe_regression(regression, model.schema), "", *parts]
        parts += found.parts
        if options.out and (options.questions or plan):
            written = study_report.report(facts, self._out / evidence.REPORT_FILE, overwrite=True)
            parts.append(written.parts[-1])
        return TrialResult(
            result, parts, notes, scores, signed, facts, found.description, found.validation
        )

    def _facts(self, inputs: TrialInputs, scores: TrialScores) -> TrialFacts:
        settings, spending = {}, {}
        for name, own in inputs.owners.items():
            home = OwnerHome(self._homes / name)
            settings[name] = home.policy.disclosed((), by_person=own.people is not None)
            if spent := budget_of(home).spending():
                spending[name] = spent
        titles = {
            "joint": "This model",
            "pooled": f"Raw records pooled, {scores.fields.get('pooled_learner')}",
            "same_best_alone": "The best site alone",
        }
        models = {title: scores.models[n] for n, title in titles.items() if n in scores.models}
        tested = scores.joining, scores.curves, bool(inputs.test), scores.forecast
        return TrialFacts(settings, spending, models, *tested)

    def _split(self, inputs: TrialInputs, owned: dict[str, Records]) -> Split:
        """Find the training and the test rows, with the user's own labels on them."""
        if inputs.test:
            return Split(inputs.owners, inputs.test, inputs.test_rows)
        own, held = {}, []
        for name, records in inputs.owners.items():
            home = OwnerHome(self._homes / name)
            if self._training.federation:  # such an owner would set rows aside only as a run starts
                with suppress(InputError):  # it says why when it declines the run
                    rows_for_federation(home, home.study, self._training.seed)
            is_held_out = home.match(owned[name], inputs.schema, home.cohorts()).is_held_out
            own[name] = records[~is_held_out]
            held.append(records[is_held_out].labelled())
        if not sum(map(len, held)):
            raise InputError("Too few rows have labels to hold any out. Give --test FILE.")
        holders = np.repeat(np.arange(len(held)), [len(rows) for rows in held])
        test_rows = {name: np.flatnonzero(holders == number) for number, name in enumerate(own)}
        return Split(own, Records.concatenate(held), test_rows)


def _with_plausible_values(
    inputs: TrialInputs, leave_out: Sequence[str], notes: Notes
) -> TrialInputs:
    """Treat extreme values as a regression's owners would, so that the baselines see the same."""
    schema, everyone = inputs.schema, Records.concatenate([*inputs.owners.values()])
    plausible.check_outliers(schema, everyone, leave_out)
    notes.add(*plausible.describe_extremes(schema, everyone.boxes, leave_out))
    ranges = plausible.plausible_ranges(schema)
    owners = {
        name: replace(own, boxes=plausible.clip_to(ranges, schema, own.boxes))
        for name, own in inputs.owners.items()
    }
    return replace(inputs, owners=owners)
