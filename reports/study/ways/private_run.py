"""A model from a federated run with differential privacy."""

from collections.abc import Iterator

from inpp.models.bundle.federation import FederationReport, PrivateReport
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.ways import federated, noise
from inpp.reports.study.ways.account import UNLABELLED_UNUSED, Account
from inpp.storage.errors import plural


def account(facts: StudyFacts, run: FederationReport, private: PrivateReport) -> Account:
    cost, one = noise.terms([private.epsilon], [private.delta]), facts.unit[0]
    is_linear = facts.bundle.model.members[0].predictor.kind == "linear"
    linear = "a linear model" if facts.schema.axis else "a logistic regression"
    condition = (
        f"that secure aggregation held, and that at least {private.least_clients} sites added "
        "their share of the noise to each sum"
    )
    return Account(
        model=linear if is_linear else "a neural network with one hidden layer",
        source="noisy sums over records that stayed at the sites",
        size=facts.about(private.people),
        sharing=[
            f"Each site contributed only sums over its own records, in which each {one}'s part "
            "was clipped, and to which it added discrete Gaussian noise (private federated "
            "learning).",
            "Under secure aggregation, the server saw only totals over at least "
            f"{private.least_clients} sites.",
            noise.guarantee(facts, cost),
            *federated.hidden_labels(facts, run),
        ],
        missing_values=list(_missing_values(facts)),
        fitting=list(_fitting(facts, run)),
        sent={"Noisy sums for training, under a mask": len(run.clients)},
        promised=[*federated.promised(facts, run), *noise.promised(facts, cost)],
        not_promised=[
            f"The guarantee assumes {condition}. It is weaker against sites that tell the server "
            "their noise.",
            federated.CHEATING,
            *noise.not_promised(facts),
        ],
        limitations=list(_limitations(facts, run, private)),
    )


def _missing_values(facts: StudyFacts) -> Iterator[str]:
    yield (
        "No record was dropped for a missing predictor: a missing value was replaced by a fixed "
        "one that depended on the schema alone."
    )
    if facts.bundle.model.measured:
        yield "Each numeric predictor also had a term for being missing, or for its range's width."
    yield UNLABELLED_UNUSED


def _limitations(facts: StudyFacts, run: FederationReport, private: PrivateReport) -> Iterator[str]:
    yield "Clipping and noise bias the model's weights, so they are no estimates of effects."
    if private.signal < 1:
        yield (
            "The participants were too few for this ε: in each step, noise outweighed the data. "
            "More sites, fewer predictors, a larger ε or a linear model would help."
        )
    if private.lost_sums:
        yield f"{plural(private.lost_sums, 'step')} had been charged for, and came to nothing."
    yield from federated.uncalibrated(facts, run)


def _fitting(facts: StudyFacts, run: FederationReport) -> Iterator[str]:
    yield (
        "Predictors were centred on noisy means, and the model was fitted by "
        f"{plural(len(run.rounds), 'step')} of gradient descent (Adam) on the log loss, of which "
        "the last were averaged."
    )
    yield from federated.rounds(run)
    if facts.bundle.model.link:
        yield "It was reduced to one score, which a noisy tally of the outcome calibrated."
    elif run.inverse_temperature:
        yield (
            "The probabilities were calibrated by a noisy tally of the scores of the training "
            f"records, which multiplied the log odds by {run.inverse_temperature:.2f}."
        )
    else:
        yield "The probabilities were not calibrated."
