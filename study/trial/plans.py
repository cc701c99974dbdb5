"""A simulation that follows a plan, with stewards who approve it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from inpp.disclosures.plans.owner import PLAN
from inpp.home.owner import OwnerHome
from inpp.models.evaluation.forecasts import ForecastScores, forecast_of
from inpp.models.evaluation.joining import Judge
from inpp.models.evaluation.scores import known_people
from inpp.models.progress import Progress
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.input.gate import admission, inbox
from inpp.privacy.policy import Policy
from inpp.rendering.figures import AnyScores
from inpp.rendering.text import lines_of
from inpp.reports.study.analyses import Analysed
from inpp.storage.errors import InppError, InputError
from inpp.study.options import groups
from inpp.study.options.local import Simulate
from inpp.study.options.operator import Run
from inpp.study.plans import checks, costs
from inpp.study.plans.files import read_plan
from inpp.study.plans.results import PlanResult, run_plan
from inpp.study.plans.runner import raise_problems
from inpp.study.trial.inputs import TrialInputs
from inpp.tables import Records, Schema
from inpp.tables.estimates import Estimate
from inpp.tables.options import flag_for

_SHARED = {"seed", "device"}
_STEWARD = "the simulation"


def following_plan(options: Simulate) -> Simulate:
    """Give a simulation the choices of its plan's first analysis, and the plan its seed."""
    assert options.plan is not None
    asked = {"describe", "by_outcome", "validates", "compare", *groups.Job.model_fields}
    if given := (options.model_fields_set & asked) - _SHARED - {*groups.Cost.model_fields}:
        flags = ", ".join(
            flag_for(name.removesuffix("s") if name == "validates" else name)
            for name in sorted(given)
        )
        raise InputError(f"With --plan, give {flags} as keys of an analysis.", code="unused-option")
    written, shared = (
        read_plan(options.plan),
        options.model_dump(include=_SHARED, exclude_unset=True),
    )
    if written.problems:
        return options  # they are listed with any others, once the table has been read
    listed = [
        shared
        | {type(each).model_fields[n].alias or n: getattr(each, n) for n in each.model_fields_set}
        for each, _ in written.analyses
    ]
    plan = written.heading.model_dump() | {"analysis": listed}
    first = written.analyses[0][0].given(groups.Job)
    first.pop("leave_out", None)
    return options.model_copy(update=first | {"plan": plan})


def check_plan(options: Simulate, inputs: TrialInputs) -> checks.Draft:
    """Check the plan against the tables too, which a real operator could not."""
    assert options.plan is not None
    written = read_plan(options.plan)
    problems = [*written.problems]
    draft = checks.draft(written, inputs.schema, options.asked, inputs.owners, problems)
    problems += _empty_analyses(draft, inputs) if draft else ()
    raise_problems(problems)
    assert draft
    return replace(draft, terms=costs.with_costs(draft.terms, draft.request, None))


def _empty_analyses(draft: checks.Draft, inputs: TrialInputs) -> Iterator[str]:
    wide = inputs.schema.with_outcomes()
    for each in draft.terms.analyses:
        tables = (rows for name, rows in inputs.owners.items() if each.asks(name))
        if not any(each.scope.holds(rows.with_outcomes().boxes, wide).any() for rows in tables):
            yield f"Analysis {each.name!r}: the table has nobody for {each.scope}."


def policy_for(draft: checks.Draft) -> dict[str, object]:
    """Give the settings that let a site do all of a plan, once its steward has approved it."""
    sources = {each.source for each in draft.terms.analyses}
    cap = Policy.from_toml(Policy.template(), "of a new home").record_epsilon or 0
    needed = round(costs.total_epsilon(draft.terms, draft.request) + 0.01, 2)
    is_capped = draft.request.mechanism.is_charged and "run" not in sources
    most = len(draft.terms.analyses)
    return {
        "approval": "manual",
        "presets": [str(draft.request.preset)],
        "record_epsilon": max(cap, needed) if is_capped else "none",
        "federated": bool(sources & {"private-run", "run"}),
        "federated_rows": "exact",
        "plain_updates": not all(each.secure for each in draft.terms.analyses),
        "regression": "regression" in sources,
        **dict.fromkeys(("max_regressions", "max_validations", "max_scores"), most),
    }


def carry_out(
    operator: OperatorClient,
    homes: Path,
    options: Simulate,
    inputs: TrialInputs,
    progress: Progress,
) -> PlanResult:
    assert options.plan is not None
    run = Run(plan=options.plan, out=options.out, overwrite=True, progress=progress)
    stewards = partial(_approve_at, homes, inputs.owners, options.seed)
    done = run_plan(operator, homes / "compute", run, is_trial=True, stewards=stewards)
    if not done.models:
        raise InppError(
            "\n".join(["The simulation's sites could not go on.", *lines_of(done.parts)])
        )
    failed = (each for each in done.analyses if each["problem"])
    said = [f"The analysis {each['name']!r} has no model. {each['problem']}" for each in failed]
    return replace(done, notes=[*done.notes, *said])


def _approve_at(homes: Path, owners: Collection[str], seed: int | None) -> None:
    for number, name in enumerate(owners):
        home = OwnerHome(homes / name)
        if waiting := inbox.waiting(home).get(PLAN.topic):
            asked = replace(waiting.asked, seed=None if seed is None else 1000 * seed + number)
            with home.lock:
                digest = admission.examine(home, PLAN, asked).digest
                admission.approve(home, PLAN, asked, digest, _STEWARD)
                inbox.discard(home, PLAN.topic)


def tested(analyses: Sequence[Analysed], test: Records, schema: Schema) -> list[Analysed]:
    """Give each analysis its leading figure on those of the test rows that are in its scope."""
    found = []
    for each in analyses:
        if each.bundle:
            scope, wide = each.terms.scope, schema.with_outcomes()
            rows = scope.apply(test.with_outcomes(), wide, each.bundle.schema)
            scores: AnyScores | None = None
            if each.bundle.schema.axis and len(rows):
                scores = ForecastScores.of(forecast_of(each.bundle.model, rows), known_people(rows))
            elif len({*rows.labels.codes}) > 1:
                scores = Judge.of(each.bundle, rows).scores(each.bundle.predict_proba(rows.boxes))
            if isinstance(figure := getattr(scores, each.figure, None), Estimate):
                each = replace(each, tested=figure)
        found.append(each)
    return found


def fields_of(done: PlanResult, analyses: Sequence[Analysed]) -> dict[str, Any]:
    """Give a plan's fields for the simulation's result, with the figures on its test rows."""
    pairs = zip(done.analyses, analyses, strict=True)
    listed = [old | new.fields for old, new in pairs]
    kept = {
        name: done.summary[name]
        for name in ("plan", "report", "coefficients")
        if name in done.summary
    }
    return kept | {"analyses": listed}
