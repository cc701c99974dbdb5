"""A network that the sites trained together, without noise, and what all federated runs share."""

from collections.abc import Iterator
from dataclasses import replace

from inpp.models.bundle.federation import FEWEST_SECURE, Federation, FederationReport
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, sites, some_sites, spanning
from inpp.reports.study.ways import boxes
from inpp.reports.study.ways.account import Account
from inpp.storage.errors import plural

PLAIN_REFITS = (
    "Each refit was a federated run of its own. In those, as the sites' policies allowed, the "
    "server saw what each single site sent."
)
CHEATING = "Nothing is promised against a server that departs from the protocol."


def account(facts: StudyFacts, run: FederationReport) -> Account:
    who = some_sites(len(run.clients), len(facts.sites))
    sharing = [
        f"{who} trained the model on its own machine, and sent the server changes to the model's "
        "weights, with losses and counts of records (federated learning).",
        aggregation(run),
        *_rows(facts, run),
    ]
    if run.started_from:
        sharing.append(
            f"The report of {run.started_from} says what was sent for that earlier model."
        )
    own = Account(
        model="a neural network",
        source="records that stayed at the sites",
        size=plural(sum(run.counts), "record"),
        sharing=sharing,
        missing_values=[boxes.WHOLE_RANGE, *(() if facts.schema.time else _unlabelled(run))],
        fitting=list(_fitting(facts, run)),
        refitting=[PLAIN_REFITS],
        sent={"Changes to the model's weights, with losses and counts": len(run.clients)},
        promised=list(promised(facts, run)),
        not_promised=[
            "This is not differential privacy: the sums and the model can reveal something of "
            "single records.",
            *not_promised(facts, run),
        ],
        limitations=uncalibrated(facts, run),
    )
    # The card lists the releases behind a model that the run started from. Tallies play no part.
    if all(each.encoding.mechanism.is_charged for each in facts.card.contributions):
        return own
    return replace(
        own,
        source=f"{own.source}, and from released ranges",
        size=f"{own.size} at the sites that trained it",
        sharing=[*boxes.sharing(facts), *own.sharing],
        sent={**own.sent, **boxes.sent(facts)},
        promised=[*own.promised, *boxes.promised(facts)],
        not_promised=[*own.not_promised, *boxes.not_promised(facts)],
    )


def aggregation(run: FederationReport) -> str:
    if run.secure:
        return (
            f"Under secure aggregation, the server saw only sums over at least {FEWEST_SECURE} "
            "sites."
        )
    return "Aggregation was plain, as each site's policy allowed, so the server saw what each sent."


def promised(facts: StudyFacts, run: FederationReport) -> Iterator[str]:
    yield "No site sent a record for the federated run."
    if run.secure and not (facts.seen_in_refits or facts.seen_in_other_runs):
        yield f"Of that run, the server saw only sums over at least {FEWEST_SECURE} sites."


def not_promised(facts: StudyFacts, run: FederationReport) -> Iterator[str]:
    if not run.secure:
        yield "The server saw what each single site sent in training, as their policies allowed."
    if seen := facts.seen_in_refits:
        yield (
            f"To validate the model, {listed(seen)} joined further runs with plain aggregation, as "
            "their policies allowed. In those the server sees what each single site sends."
        )
    yield CHEATING


def rounds(run: FederationReport) -> Iterator[str]:
    if short := sum(len(each.clients) < len(run.clients) for each in run.rounds):
        yield f"In {plural(short, 'round')}, at least one site was absent."


def hidden_labels(facts: StudyFacts, run: FederationReport) -> Iterator[str]:
    known = (facts.settings.get(name) for name in run.clients)
    hiding, sets = sum(bool(each and each.labels == "hidden") for each in known), run.counts[1:-1]
    if hiding and (any(sets) or not sets):  # the run's own counts may show that none did
        epsilons = boxes.label_epsilons(facts)
        yield (
            f"{some_sites(hiding, len(run.clients))} trained on random sets of classes to rule "
            "out, in place of exact outcomes (complementary labels"
            + (f", randomised with ε = {spanning(epsilons)})." if epsilons else ").")
        )
    elif any(sets) and not facts.schema.time:
        records = plural(sum(sets), "record")
        yield f"For {records}, the outcome was known only as classes to rule out."


def uncalibrated(facts: StudyFacts, run: FederationReport) -> list[str]:
    said = "The model is not calibrated, so check its risks before anyone acts on them."
    return [] if run.inverse_temperature or facts.bundle.model.link else [said]


def _rows(facts: StudyFacts, run: FederationReport) -> Iterator[str]:
    known = {name: each for name in run.clients if (each := facts.settings.get(name))}
    if boxed := [name for name, each in known.items() if each.federated_rows == "intervals"]:
        yield f"By their stated policies, {sites(boxed)} trained on ranges, and not exact values."
    yield from hidden_labels(facts, run)


def _unlabelled(run: FederationReport) -> Iterator[str]:
    if run.counts and run.counts[0]:
        yield f"{plural(run.counts[0], 'record')} without an outcome took part as unlabelled."


def _fitting(facts: StudyFacts, run: FederationReport) -> Iterator[str]:
    training = facts.card.training
    chosen = training.federation or Federation()
    start = f", starting from the earlier model {run.started_from}" if run.started_from else ""
    yield (
        f"It was trained on {boxes.LOSSES[training.loss]}, for {plural(len(run.rounds), 'round')} "
        f"of {plural(chosen.local_epochs, 'pass', 'passes')} over each site's records{start}."
    )
    yield from rounds(run)
    if chosen.weight_decay is not None:
        yield f"The weight decay was fixed at {chosen.weight_decay:g}."
    elif any(each.unexplained is not None for each in run.rounds):
        yield "Its weight decay followed the loss on a tenth of the records, kept aside for a time."
    if run.inverse_temperature:
        yield (
            "The probabilities were calibrated on records kept aside, by multiplying the log odds "
            f"by {run.inverse_temperature:.2f}."
        )
    else:
        yield "The probabilities were not calibrated."
