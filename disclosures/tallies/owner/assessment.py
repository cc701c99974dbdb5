"""What a steward weighs before tallies are drawn. It holds no noisy count, and stays at home."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from inpp.disclosures.tallies.drowning import drowning
from inpp.privacy.noise.budget import Budget
from inpp.privacy.noise.cost import best_auc, rho_of
from inpp.privacy.noise.tallies import noise_for
from inpp.storage.errors import quoted
from inpp.storage.notes import Note
from inpp.storage.values import Value
from inpp.tables import Encoding, Records, Schema
from inpp.tables.guarantee import Guarantee, cautions
from inpp.tables.tallies import STEPS, SumQuestion, TallyLayout

_VALIDATION = Guarantee(epsilon=1)  # with less, a site's AUROC is mostly noise

_LOPSIDED = 0.1  # the share of the people on the rarer side of a measurement


class SweepPoint(Value):
    """The AUROC to expect from this table alone, and among `sites` like it."""

    epsilon: float
    best_auc: float
    alone: float
    together: float
    sites: int


class TallyAssessment(Value):
    """`noise` is the standard deviation of a count, in people.

    `spent` is the ε of this request together with all before it, and `best_auc` belongs to that.
    `left` is the dearest request that the `cap` then still allows. Unless noise `is_drawn`,
    tallies that were drawn before are sent again at no cost.
    """

    digest: str
    study: str = ""
    encoding: Encoding
    cost: Guarantee
    is_drawn: bool
    rows: int
    people: int
    has_person_column: bool
    tallies: int
    sums: int
    outcome: Literal["classes", "time", "measured"] = "classes"
    second_share: float
    hidden: tuple[str, ...]
    noise: float
    spent_before: float
    spent: float
    cap: float | None
    left: float | None
    delta: float
    best_auc: float
    is_schema_declared: bool
    schema_drafted: str | None
    outside: tuple[str, ...]
    size_warnings: tuple[str, ...]
    budget_warnings: tuple[str, ...]
    notes: tuple[str, ...] = ()
    sweep: tuple[SweepPoint, ...] = ()


def assess(
    records: Records | None,
    schema: Schema,
    encoding: Encoding,
    budget: Budget,
    batches: Sequence[int] | None = None,
    cost: Guarantee | None = None,
    **about: object,
) -> TallyAssessment:
    """`records` are to be counted, and are of the `batches` of a `budget` that has yet to pay.

    A recount may have a lower `cost` than the `encoding` asks for.
    """
    layout, policy, cost = TallyLayout(schema), budget.policy, cost or encoding.cost
    budget = replace(budget, asked_delta=cost.delta)
    noises = noise_for(cost, layout)
    rho = 0 if records is None else sum(noise.rho for noise in noises)
    before, left, noise = budget.spent(batches), budget.left(batches) - rho, noises[0].scale / STEPS
    warnings = cautions(budget.epsilon(before + rho))
    if cost != encoding.cost:
        warnings.append(
            f"The budget cannot pay for {encoding.cost} again, so this recount uses all that is "
            f"left, ε = {cost.epsilon:.3g}, and has more noise. To erase someone after it without "
            "leaving the study, use `inpp input erase --keep-counts`."
        )
    elif records is not None and policy.is_capped and left < rho_of(_VALIDATION):
        roomy = np.ceil(10 * budget.epsilon(before + rho + rho_of(_VALIDATION))) / 10
        warnings.append(
            "Too little of the budget would be left to validate a model here. A `record_epsilon` "
            f"of {roomy:g} leaves room for that, or the operator can ask for less."
        )
    return TallyAssessment.model_validate(
        {
            "encoding": encoding,
            "cost": cost,
            "is_drawn": records is not None,
            "rows": 0 if records is None else len(records),
            "people": 0 if records is None else records.count_people(),
            "has_person_column": records.people is not None
            if records is not None
            else all(b.known_by == "person" for b in budget.batches),
            "tallies": layout.size,
            "outcome": "time" if schema.time else "measured" if schema.measured else "classes",
            "sums": SumQuestion.sizes(layout)[1],
            "second_share": layout.second_share,
            "noise": noise,
            "spent_before": budget.epsilon(before),
            "spent": budget.epsilon(before + rho),
            "cap": policy.record_epsilon,
            "left": budget.epsilon(budget.usable(left), up=False) if policy.is_capped else None,
            "delta": budget.delta,
            "best_auc": best_auc(before + rho),
            "is_schema_declared": schema.declared,
            "schema_drafted": schema.drafted,
            "outside": budget.outside(),
            "size_warnings": () if records is None else size_warnings(records, schema, cost),
            "budget_warnings": warnings,
            **about,
        }
    )


def size_warnings(records: Records, schema: Schema, cost: Guarantee) -> list[str]:
    """Say where the table is too small for its noise, or too large for its δ."""
    labelled, layout = records.labelled(), TallyLayout(schema)
    noise = noise_for(cost, layout)[0].scale / STEPS
    weights, people = 1 / labelled.rows_of_their_people(), labelled.count_people()
    if layout.outcome:
        sizes = weights @ layout.outcome.shares[layout.outcome.of(labelled.labels)]
    else:
        sizes = np.bincount(labelled.labels.codes, weights, len(layout.classes))
    warnings: list[str] = [*drowning(schema, cost, people)]
    rare = [name for name, size in zip(layout.classes, sizes, strict=True) if size < noise]
    if schema.measured and sizes.min() < _LOPSIDED * people:
        low, high = schema.measured.middle_half
        text = (
            f"The schema takes about half of the values of {schema.label!r} to lie between "
            f"{low:g} and {high:g}, and here nearly all lie to one side. Unless other sites "
            "differ, the counts will teach little: ask the operator for a range that fits."
        )
        warnings.append(Note(text, "lopsided-measurement"))
    if rare and not warnings:
        text = (
            f"The table has too few people of {quoted(rare)} to show through noise of about "
            f"{noise:.0f} in each count. The model must learn them from other owners."
        )
        warnings.append(Note(text, "class-drowned"))
    if people * cost.delta >= 1:
        text = (
            f"δ = {cost.delta:g} is large for {people:,} people: it should be well below one in "
            "so many. Ask the operator for a smaller --delta."
        )
        warnings.append(Note(text, "large-delta"))
    return warnings
