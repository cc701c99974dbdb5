"""`compute run`: a plan, from its file to its report."""

import re
import shlex
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from inpp.models.progress import Progress, part_of
from inpp.parties.computation.operator_client import OperatorClient
from inpp.rendering.text import Part, lines_of
from inpp.reports.federation.regression import coefficient_fields
from inpp.reports.study.analyses import Analysed, analyses_grid
from inpp.storage.errors import InppError
from inpp.storage.files import write_atomically
from inpp.study import description, study_report, validation
from inpp.study.arguments import path_or_none
from inpp.study.description import DescriptionResult
from inpp.study.destinations import check_outputs, kinds
from inpp.study.destinations.kinds import Kind
from inpp.study.options.operator import Describe, Run, Validate
from inpp.study.plans import costs
from inpp.study.plans.files import read_plan
from inpp.study.plans.runner import Progression, Runner, settle
from inpp.study.results import Notes, Result
from inpp.study.signed import SignedModel
from inpp.study.validation import ValidationResult

REPORT_FILE, MODEL_FILE = "report.html", "model.inpp"
_TRAINING = 0.75  # of the progress


@dataclass(frozen=True, eq=False, repr=False)
class PlanResult(Result):
    """How far a plan has come. `models` are by the names of their analyses."""

    models: dict[str, SignedModel]
    description: DescriptionResult | None = None
    validation: ValidationResult | None = None

    @property
    def waiting_for(self) -> list[str]:
        return self.summary["waiting_for"]

    @property
    def analyses(self) -> list[dict[str, Any]]:
        return self.summary["analyses"]


def model_files(names: list[str]) -> dict[str, str]:
    """Name each analysis's file. The first is the study's model."""
    stems = (re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:40] for name in names)
    files = [f"analyses/{number}-{stem or 'analysis'}.inpp" for number, stem in enumerate(stems, 1)]
    return dict(zip(names, [MODEL_FILE, *files[1:]], strict=True))


def outputs_of(names: list[str]) -> dict[str, Kind]:
    models = dict.fromkeys(model_files(names).values(), kinds.MODEL)
    return models | description.OUTPUTS | validation.OUTPUTS | {REPORT_FILE: study_report.REPORT}


def run_plan(
    client: OperatorClient,
    home: Path,
    options: Run,
    *,
    is_trial: bool = False,
    stewards: Callable[[], None] | None = None,
) -> PlanResult:
    """Do all of a plan that can be done now. Only a simulation has `stewards` at hand."""
    notes, progress = Notes(options.on_note), part_of(options.progress, "", 0, 1)
    draft, out = settle(client, read_plan(options.plan)), path_or_none(options.out)
    if out:
        outputs = outputs_of([each.name for each in draft.terms.analyses])
        check_outputs(
            {out / name: kind for name, kind in outputs.items()}, overwrite=options.overwrite
        )
    grid = costs.cost_grid(draft.terms, draft.request)
    if options.check:
        return PlanResult(_fields(Progression(draft.terms, draft.request)), [grid], notes, {})
    if options.on_note:
        options.on_note("\n".join([*lines_of([grid]), ""]))

    def runner() -> Runner:
        made = Runner(client, draft, options.wait_seconds, part_of(progress, "", 0, _TRAINING))
        made.ask()
        return made

    run = runner()
    if stewards:
        stewards()
        run = runner()
    state = run.state
    if state.waiting_for and not (options.go_on and run.sites):
        return PlanResult(
            _fields(state, _again(home, options)), _waits(state, home, options), notes, {}
        )
    if not run.sites:
        reasons = (f"{name}: {why}" for name, why in state.absent.items())
        raise InppError("\n".join(["No site takes part in the plan.", *reasons]), code="no-sites")
    run.train()
    first = state.plan.analyses[0].name
    if first not in state.models and not state.waiting_for:
        raise InppError(f"The analysis {first!r} has no model. {state.failures[first]}")
    if first not in state.models:
        return PlanResult(
            _fields(state, _again(home, options)), _waits(state, home, options), notes, {}
        )
    asked = _ask_sites(client, home, options, state, part_of(progress, "", _TRAINING, 1), notes)
    return _finish(client, home, options, state, notes, asked, is_trial=is_trial)


def _ask_sites(
    client: OperatorClient,
    home: Path,
    options: Run,
    state: Progression,
    progress: Progress,
    notes: Notes,
) -> dict[str, Any]:
    """Ask for Table 1 and the validations. There are models by now, so a failure is only noted."""
    plan, found = state.plan, dict[str, Any]()
    usual: dict[str, Any] = {"wait_seconds": options.wait_seconds, "progress": progress}
    written: dict[str, Any] = usual | (
        {"out": options.out, "overwrite": True} if options.out else {}
    )
    if plan.table_1:
        try:
            table_1 = Describe(by_outcome=plan.by_outcome, **written)
            found["description"] = description.describe(client, home, table_1)
        except InppError as error:
            notes.add(f"There is no Table 1. {error}")
    for number, each in enumerate(plan.analyses):
        if not (each.validation and each.name in state.models):
            continue
        subgroups = {subgroup.name: subgroup.scope.where for subgroup in each.subgroups}
        asked: dict[str, Any] = (usual if number else written) | {"subgroups": subgroups}
        asked |= {"compare": each.compare} if each.compare else {}
        try:
            result = validation.validate(
                client, home, Validate(model=state.models[each.name], **asked)
            )
            found["validation" if number == 0 else each.name + " validated"] = result
        except InppError as error:
            notes.add(f"The analysis {each.name!r} is not validated. {error}")
    for result in found.values():
        waiting = [name for name in result.waiting_for if name not in state.absent]
        state.waiting_for |= {name: result.absent[name] for name in waiting}
    return {name: found.get(name) for name in ("description", "validation")}


def _finish(
    client: OperatorClient,
    home: Path,
    options: Run,
    state: Progression,
    notes: Notes,
    asked: dict[str, Any],
    *,
    is_trial: bool,
) -> PlanResult:
    models = {name: SignedModel(*client.bundle(model)) for name, model in state.models.items()}
    files = model_files([each.name for each in state.plan.analyses])
    facts = study_report.gather(client, next(iter(models.values())), is_trial=is_trial)
    fields = _fields(state, _again(home, options) if state.waiting_for else None)
    parts: list[Part] = [analyses_grid(facts.analyses)]
    parts += [f"The analysis {name!r} has no model. {why}" for name, why in state.failures.items()]
    parts += [f"{name} takes no part. {why}" for name, why in state.absent.items()]
    paths = {}
    if options.out:
        out = Path(options.out)
        paths = {name: (out / files[name]).resolve() for name in models}
        for name, path in paths.items():
            write_atomically(path, models[name].content, private=True)
        report = study_report.report(facts, out / REPORT_FILE, overwrite=True)
        fields["report"] = str((out / REPORT_FILE).resolve())
        parts = [*report.parts[:-1], *parts[1:], f"The models are in {out}.", report.parts[-1]]
    fields["analyses"] = [_analysis_fields(each, paths, state) for each in facts.analyses]
    with suppress(StopIteration):
        fields["coefficients"] = next(
            e["coefficients"] for e in fields["analyses"] if "coefficients" in e
        )
    if state.waiting_for:
        parts += _waits(state, home, options)
    return PlanResult(fields, parts, notes, models, **asked)


def _analysis_fields(found: Analysed, paths: dict[str, Path], state: Progression) -> dict[str, Any]:
    name, path = found.terms.name, paths.get(found.terms.name)
    fields = {
        "name": name,
        "model": path and str(path),
        "id": state.models.get(name),
        "about": found.about,
        "people": found.people,
        **found.fields,
        "problem": state.failures.get(name),
    }
    return fields | coefficient_fields(found.regression) if found.regression else fields


def _fields(state: Progression, again: str | None = None) -> dict[str, Any]:
    return {
        "plan": state.plan.model_dump(mode="json"),
        "epsilon": round(costs.total_epsilon(state.plan, state.request), 4),
        "waiting_for": sorted(state.waiting_for),
        "absent": state.absent,
        "analyses": [],
        "report": None,
        "next": again,
    }


def _waits(state: Progression, home: Path, options: Run) -> list[Part]:
    lines: list[Part] = [
        "",
        *(f"Waiting for {name}. {why}" for name, why in state.waiting_for.items()),
    ]
    lines.append(f"Once they have answered, run `{_again(home, options)}`. It goes on from here.")
    if not state.models:
        lines.append(
            "Nothing is trained until then, since that spends budget. --go-on does without them."
        )
    return lines


def _again(home: Path, options: Run) -> str:
    plan = "PLAN" if isinstance(options.plan, dict) else str(options.plan)
    out = ["--out", str(options.out)] if options.out else []
    return shlex.join(["inpp", "compute", "run", plan, *out, "--home", str(home)])
