"""Holding a written plan to a study, and turning it into jobs. Nobody is asked anything."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from inpp.disclosures.plans.terms import AnalysisTerms, PlanTerms, Source
from inpp.disclosures.validation.terms import check_extras
from inpp.federated.regression.terms import check_site_terms
from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.models.formula_options import read_formula
from inpp.storage.errors import InputError, quoted
from inpp.study.options.groups import Cost
from inpp.study.options.plans import Analysis
from inpp.study.plans.files import Written
from inpp.tables import Encoding, NumericColumn, Schema
from inpp.tables.answers import (
    ANSWER_EPSILON,
    MOST_SPLIT_CLASSES,
    MOST_SUBGROUPS,
    Subgroup,
    Subgroups,
)
from inpp.tables.guarantee import Guarantee
from inpp.tables.scope import Scope
from inpp.tables.statuses import schema_at_horizon

_OTHER_WAYS = 'Use the preset private, or mode = "regression".'


@dataclass(frozen=True)
class Draft:
    """A plan's `terms` for the owners, its `trainings` by name, and the study's request."""

    terms: PlanTerms
    trainings: dict[str, Training]
    request: Encoding


def draft(
    written: Written, schema: Schema, request: Encoding, sites: Collection[str], problems: list[str]
) -> Draft | None:
    """Check each analysis, and add to `problems`. Gives the draft of those that have none."""
    names = Counter(analysis.name for analysis, _ in written.analyses)
    problems += [
        f"Two analyses are named {name!r}. Rename one." for name in names if names[name] > 1
    ]
    analyses, trainings, table_1 = [], {}, False
    for number, (analysis, scope) in enumerate(written.analyses):
        found = [*scope.problems(schema), *_problems(analysis, scope, schema, sites)]
        try:
            source, cost = _source(analysis, scope, request), _named_cost(analysis)
            subgroups = _named_subgroups(analysis, scope, schema)
            if source == "release" and cost:
                request = _request_at(request, cost, is_first=not number)
            if not found:
                trainings[analysis.name] = training = _training(analysis, scope, schema)
                fit = training.federation or Federation()
                if training.is_regression:
                    check_site_terms(fit, scope.schema_in(schema))
                formula = read_formula(fit, scope.schema_in(schema), fit.leave_out)
        except InputError as error:
            found.append(str(error))
        problems += [f"Analysis {analysis.name!r}: {problem}" for problem in found]
        if found:
            continue
        table_1 |= _wants(analysis.describe, not number) or analysis.by_outcome
        has_classes = not scope.schema_in(schema).axis
        is_validated = _wants(analysis.validates, not number and _can_be_validated(source))
        if is_validated and not number and analysis.subgroups is None and has_classes:
            subgroups = _subgroups_of(written, schema)
        is_validated |= bool(analysis.compare or subgroups)
        terms = AnalysisTerms(
            name=analysis.name,
            source=source,
            scope=scope,
            leave_out=tuple(training.leave_out),
            sites=tuple(analysis.sites),
            cost=None if source == "release" else cost,
            secure=analysis.aggregation == "secure",
            validation=Guarantee.of(ANSWER_EPSILON) if is_validated else None,
            compare=analysis.compare,
            subgroups=subgroups,
            formula=formula,
        )
        analyses.append(terms)
    if not analyses:
        return None
    plan = PlanTerms(
        **written.heading.model_dump(exclude={"format"}),
        analyses=tuple(analyses),
        table_1=Guarantee.of(ANSWER_EPSILON) if table_1 else None,
        by_outcome=any(analysis.by_outcome for analysis, _ in written.analyses),
    )
    return Draft(plan, trainings, request)


def _wants(said: bool | None, usual: bool) -> bool:
    return usual if said is None else said


def _can_be_validated(source: Source) -> bool:
    """Say whether its own sites can. A federated network would have to be trained again."""
    return source not in ("private-run", "run")


def _problems(
    analysis: Analysis, scope: Scope, schema: Schema, sites: Collection[str]
) -> Iterator[str]:
    outcomes = {*schema.outcome_names, scope.outcome, *(column.name for column in schema.outcomes)}
    if among := [name for name in analysis.predictors if name in outcomes]:
        yield f"`predictors` has the outcome {quoted(among)}. Take it out."
    for key in ("predictors", "leave_out"):
        named = getattr(analysis, key)
        if unknown := [name for name in named if name not in {*schema.names, *outcomes}]:
            yield f"`{key}` names {quoted(unknown)}, which is not in {quoted(schema.names)}."
    if analysis.predictors and analysis.leave_out:
        yield "give `predictors` or `leave_out`, and not both."
    if unknown := [name for name in analysis.sites if name not in sites]:
        yield f"`sites` names {quoted(unknown)}. The study has {quoted(sites) or 'no owner'}."
    if analysis.client:
        yield "name its owners with `sites`, and not `client`."
    scores = [c.name for c in schema.with_outcomes().columns if isinstance(c, NumericColumn)]
    if analysis.compare and analysis.compare not in scores:
        yield f"`compare` names {analysis.compare!r}, which is no column of numbers in the schema."
    if analysis.by_outcome and len(schema_at_horizon(schema).classes) > MOST_SPLIT_CLASSES:
        yield f"`by_outcome` can split Table 1 by at most {MOST_SPLIT_CLASSES} classes."


def _named_subgroups(analysis: Analysis, scope: Scope, schema: Schema) -> Subgroups:
    named = tuple(Subgroup.of(name, where) for name, where in (analysis.subgroups or {}).items())
    if len(named) > MOST_SUBGROUPS:
        raise InputError(f"give at most {MOST_SUBGROUPS} `subgroups`.")
    check_extras(schema, scope, "", "", named)
    if analysis.compare:
        scope.schema_in(schema).refuse_axis("`compare`", "Take it out.")
    return named


def _subgroups_of(written: Written, schema: Schema) -> Subgroups:
    """Give the people of the further analyses that have the first one's outcome."""
    (_, first), *others = written.analyses
    found = {
        str(scope.where): Subgroup.of(analysis.name, analysis.where)
        for analysis, scope in others
        if scope.outcome == first.outcome
        and scope.where not in ({}, first.where)
        and not any(scope.problems(schema))
    }
    return tuple(found.values())[:MOST_SUBGROUPS]


def _source(analysis: Analysis, scope: Scope, request: Encoding) -> Source:
    if analysis.mode == "regression":
        return "regression"
    if analysis.mode == "federated" and not analysis.no_noise:
        return "private-run"
    is_run = analysis.mode == "federated"
    if scope and (is_run or not request.mechanism.is_charged):
        giver = "a run without noise" if is_run else f"the preset {request.preset}"
        what = "a second outcome" if scope.outcome else "a subgroup"
        raise InputError(f"{giver} cannot give {what}, since rows are grouped once. {_OTHER_WAYS}")
    if is_run:
        return "run"
    return "tallies" if scope else "release"


def _named_cost(analysis: Analysis) -> Guarantee | None:
    if analysis.record_epsilon is None:
        if analysis.given(Cost):
            raise InputError("give `record_epsilon` with `delta`.")
        return None
    return Guarantee.of(analysis.record_epsilon, analysis.delta)


def _request_at(request: Encoding, cost: Guarantee, *, is_first: bool) -> Encoding:
    """Give the study's request at the cost that an analysis of its release names."""
    if not request.mechanism.is_charged:
        raise InputError(f"the preset {request.preset} has no noise. Leave out `record_epsilon`.")
    if not is_first and cost != request.cost:
        raise InputError(
            "it follows from the study's release for free. Leave out `record_epsilon`."
        )
    return Encoding.of(record_epsilon=cost.epsilon, delta=cost.delta)


def _training(analysis: Analysis, scope: Scope, schema: Schema) -> Training:
    offered = scope.schema_in(schema).names
    leave_out = [name for name in offered if name in analysis.leave_out]
    if analysis.predictors:
        leave_out = [name for name in offered if name not in analysis.predictors]
    given = {name: getattr(analysis, name) for name in analysis.model_fields_set}
    given |= {"leave_out": leave_out} if leave_out or analysis.leave_out else {}
    training = Analysis.model_construct(**given).training
    training = training.model_copy(update={"name": analysis.name, "scope": scope})
    training.schema_in(schema)  # refuses to leave out every column
    return training
