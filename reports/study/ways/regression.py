"""A pooled regression."""

from collections.abc import Iterator

from inpp.models.bundle.federation import Federation, FederationReport
from inpp.models.bundle.regression import Coefficient, RegressionReport, effects_of
from inpp.reports.federation.regression import describe_method, describe_missing, not_by_site
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, named, some_sites
from inpp.reports.study.ways import federated
from inpp.reports.study.ways.account import UNLABELLED_UNUSED, Account
from inpp.storage.errors import plural
from inpp.tables import Schema

_RANGES = "For absolute risks, it added its events and its exposure between the schema's times."
_METHODS = {
    "logistic": "maximum likelihood",
    "cox": "partial likelihood",
    "linear": "least squares",
}
_AT_HOME = (
    "Each refit was approximate. The site was sent the pooled Hessian, subtracted its own, and "
    "took one Newton step from the final coefficients. It sent no further sums."
)


def account(facts: StudyFacts, run: FederationReport, fit: RegressionReport) -> Account:
    is_binary = len({each.outcome for each in fit.coefficients}) == 1
    total, size = len(facts.sites), plural(fit.rows, "record")
    return Account(
        model=f"a {'' if is_binary else 'multinomial '}{effects_of(facts.schema).model}",
        source="sums over records that stayed at the sites",
        size=f"{size} of {fit.people:,} people" if fit.clustered else size,
        sharing=[
            f"{some_sites(total, total)} contributed only sums over its own records: counts, "
            "means, and the gradient and Hessian of the log-likelihood.",
            *([_RANGES] if facts.schema.time else []),
            federated.aggregation(run),
        ],
        missing_values=[describe_missing(fit), UNLABELLED_UNUSED],
        fitting=list(_fitting(facts, fit)),
        refitting=[_AT_HOME if fit.refits_at_home else federated.PLAIN_REFITS],
        sent={"Sums for the regression: counts, means, gradients and Hessians": total},
        promised=list(federated.promised(facts, run)),
        not_promised=[
            "This is not differential privacy: a Hessian can reveal the one holder of a rare "
            "category.",
            *federated.not_promised(facts, run),
        ],
        limitations=list(_limitations(fit, facts.schema)),
    )


def odds_of_positive(facts: StudyFacts) -> RegressionReport | None:
    """Give the regression, turned round if it is of two classes and the other is the positive."""
    fit = facts.card.federation.regression if facts.card.federation else None
    if not fit or fit.reference_class != facts.positive or len(facts.schema.classes) != 2:
        return fit
    turned = tuple(
        Coefficient.of(
            -each.estimate,
            each.standard_error,
            outcome=fit.reference_class,
            **each.model_dump(include={"column", "category", "reference", "piece", "times"}),
        )
        for each in fit.coefficients
    )
    curves = tuple(
        each.model_copy(
            update={"outcome": fit.reference_class, "estimates": tuple(-x for x in each.estimates)}
        )
        for each in fit.curves
    )
    ratios = tuple(
        each.model_copy(update={"outcome": fit.reference_class, "estimate": -each.estimate})
        for each in fit.ratios
    )
    changes = {"coefficients": turned, "curves": curves, "ratios": ratios}
    return fit.model_copy(update=changes | {"reference_class": fit.coefficients[0].outcome})


def _fitting(facts: StudyFacts, fit: RegressionReport) -> Iterator[str]:
    linear = "each numeric predictor without a spline" if fit.curves else "each numeric predictor"
    yield (
        f"It was fitted by {_METHODS[fit.kind]}, linear in {linear}, by Newton steps on "
        "the summed gradients and Hessians. This gives the fit that pooling the records would, but "
        "for a few people whom a site whose table had changed may have left out, so that two fits "
        "give nobody away."
    )
    yield from describe_method(fit, facts.schema)
    if left_out := (facts.card.training.federation or Federation()).leave_out:
        yield f"The analysts left out {listed(map(named, left_out))}."
    if omitted := dict.fromkeys(term.column for term in fit.omitted):
        effect = effects_of(facts.schema).one
        yield f"No {effect} could be estimated for all or part of {listed(map(named, omitted))}."


def _limitations(fit: RegressionReport, schema: Schema) -> Iterator[str]:
    numbers = "Numeric predictors without a spline" if fit.curves else "Numeric predictors"
    interactions = "no further interactions" if fit.formula.interactions else "no interactions"
    yield f"{numbers} enter linearly, and there are {interactions}."
    if fit.site_terms:
        yield (
            f"Each {effects_of(schema).one} is taken to be the same at every site. Predictions are "
            "right on average over these sites, and may be too high or too low at any one."
        )
    else:
        yield not_by_site(schema)
    if schema.time:
        yield "Hazards are taken to be proportional over time, which was not tested."
    if fit.gaps:
        yield "The intervals take filled-in values as measured, and so are too narrow."
