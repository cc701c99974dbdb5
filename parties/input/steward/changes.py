"""Decisions that change what a home may send later, and send nothing themselves."""

import json
from collections.abc import Callable
from typing import Any

from inpp.disclosures.kind import Proposal, Review
from inpp.home.charges import batch_entry
from inpp.home.owner import OwnerHome
from inpp.home.population import Adding, read_population
from inpp.privacy.ledger.entries import Approval, ConsentEntry, Entry, ReturnEntry
from inpp.rendering.blocks import Block, Document
from inpp.rendering.figures import Grid
from inpp.storage.errors import InputError, plural, quoted
from inpp.tables.schema import Schema

SCHEMA, NEWCOMERS, RETURN = "schema", "newcomers", "return"


class NewSchema(Proposal):
    """Accepting a schema that the study has changed."""

    def __init__(self, home: OwnerHome, adding: Adding | None) -> None:
        if (offered := home.offered_schema) is None:
            raise InputError(
                "The study's schema has not changed. Leave out --new-schema.", code="none-waits"
            )
        self._home, self._offered = home, offered

    @property
    def digest(self) -> str:
        return self._offered.hash

    def review(self) -> Review:
        was, now = _by_variable(self._home.study.schema), _by_variable(self._offered)
        differing = [name for name in was | now if was.get(name) != now.get(name)]
        grid = Grid(["Variable", "Until now", "From now on"])
        for name in differing:
            before, after = was.get(name, {}), now.get(name, {})
            grid.add(name, _what_differs(before, after), _what_differs(after, before))
        blocks: list[Block] = [
            f"The study now sends the schema {self.digest[:12]}, which differs in "
            f"{quoted(differing, 30) or 'the order of its variables'}. All of it is in "
            f"{self._home.offer_file}.",
            grid,
            "A study never changes its schema by itself, so ask the operator why. Ranges or names "
            "that are aimed at one person could show in whether your table fits.",
        ]
        return Review(Document("A new schema", blocks), "Accept it?", "The schema is accepted.")

    def commit(self, approval: Approval) -> list[Entry]:
        return [ConsentEntry(terms=self.digest, summary=f"the schema {self.digest[:12]}")]

    def tidy(self) -> None:
        self._home.accept_schema(self._offered)


def _by_variable(schema: Schema) -> dict[str, dict[str, Any]]:
    """Give each variable's fields. Those of the whole schema go with its outcome."""
    fields = schema.model_dump(mode="json", exclude_defaults=True)
    columns = [*fields.pop("columns"), *fields.pop("outcomes", ())]
    return {column.pop("name"): column for column in columns} | {fields.pop("label"): fields}


def _what_differs(fields: dict[str, Any], others: dict[str, Any]) -> str:
    if not fields:
        return "Not in the study"
    own = {name: value for name, value in fields.items() if value != others.get(name)}
    said = [f"{name}: {json.dumps(value, ensure_ascii=False)}" for name, value in own.items()]
    return "; ".join(said) or "-"


class Newcomers(Proposal):
    """Letting people into runs and answers. An owner of tallies adds them as it approves those."""

    def __init__(self, home: OwnerHome, adding: Adding | None) -> None:
        population = read_population(home, home.study.schema)
        self._home, self._adding, self._nouns = home, adding or Adding.EVERYONE, population.nouns
        self._counted = population.adding(self._adding)

    @property
    def digest(self) -> str:
        return self._counted.digest()

    def review(self) -> Review:
        size = plural(self._counted.records.count_people(), *self._nouns)
        question = "Do you attest that none of them was ever counted, under any id?"
        if self._adding == Adding.EVERYONE:
            question = "Let later questions read them, starting from what has been spent?"
        document = Document("New people", [f"The new batch would have {size}."])
        return Review(document, question, "The next run or question reads them.")

    def commit(self, approval: Approval) -> list[Entry]:
        return [*batch_entry(self._home, self._counted, keep=True)]


class Return(Proposal):
    """Ending the withdrawal of an owner that has no release to approve."""

    def __init__(self, home: OwnerHome, adding: Adding | None) -> None:
        self._home = home
        self.work = "federated runs" if home.policy.joins_runs else "validation"

    @property
    def digest(self) -> str:
        return self._home.recipient

    def review(self) -> Review:
        question = f"Take part in the {self.work} of {self._home.membership.study!r} again?"
        document = Document("Taking part again", ["The policy releases no rows."])
        return Review(document, question, f"This owner takes part in {self.work}.")

    def commit(self, approval: Approval) -> list[Entry]:
        return [ReturnEntry()] if self._home.has_withdrawn else []


CHANGES: dict[str, Callable[[OwnerHome, Adding | None], Proposal]] = {
    SCHEMA: NewSchema,
    NEWCOMERS: Newcomers,
    RETURN: Return,
}
