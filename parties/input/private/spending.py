"""Paying for noise. A charge is in the ledger, with its noisy values, before anything leaves.

Hold the home's lock around each of these.
"""

import secrets
from dataclasses import dataclass

import numpy as np

from inpp.parties.input.home import OwnerHome
from inpp.parties.input.private.people import Counted
from inpp.privacy.ledger.entries import ChargeEntry, Entry, PeopleEntry
from inpp.privacy.noise.budget import Budget
from inpp.privacy.noise.gaussian import Gaussian
from inpp.storage.arrays import Arrays, pack_arrays, unpack_arrays
from inpp.storage.formats import Format

FORMAT = Format()


@dataclass(frozen=True, eq=False)
class Payment:
    """A charge that is yet to be recorded, after the `batch` that it makes, if any."""

    batch: tuple[PeopleEntry, ...]
    charge: ChargeEntry

    @property
    def entries(self) -> tuple[Entry, ...]:
        return *self.batch, self.charge


def budget_of(home: OwnerHome, *planned: Entry) -> Budget:
    return Budget([*home.ledger.entries(Entry), *planned], home.policy)


def budget_for(home: OwnerHome, counted: Counted) -> Budget:
    """With the batch that the newcomers would form."""
    return budget_of(home, *_batch_entry(home, counted))


def charge(
    home: OwnerHome,
    counted: Counted,
    question: str,
    rho: float,
    purpose: str,
    *,
    seeded: bool = False,
) -> None:
    """Pay ahead for noise that is drawn elsewhere, once for each `question`."""
    if (paid := _paid(home, question)) and not {*counted.batches} - {*paid.batches}:
        return
    budget_for(home, counted).check(rho, counted.batches)
    entry = ChargeEntry(
        question=question, purpose=purpose, rho=rho, batches=counted.batches, seeded=seeded
    )
    home.record(*_batch_entry(home, counted, keep=True), entry)


def make_batch(home: OwnerHome, counted: Counted) -> None:
    """Of the newcomers, whom later questions then read and charge."""
    home.record(*_batch_entry(home, counted, keep=True))


def draw(
    home: OwnerHome,
    counted: Counted,
    question: str,
    rho: float,
    purpose: str,
    exact: np.ndarray,
    sensitivity: float,
    seed: int | None = None,
) -> np.ndarray:
    """`exact` with noise. A `question` that was answered gets the same values, at no cost."""
    if not (paid := _paid(home, question)):
        noise = Gaussian.costing(rho, sensitivity)
        payment = prepare(home, counted, question, purpose, exact, noise, seed)
        home.record(*payment.entries)
        paid = payment.charge
    return stored(home, paid)["values"]


def prepare(
    home: OwnerHome,
    counted: Counted,
    question: str,
    purpose: str,
    exact: np.ndarray,
    noise: Gaussian,
    seed: int | None = None,
    **asked: np.ndarray,
) -> Payment:
    """A draw for the caller to record, and kept with what was `asked`.

    Until it is recorded nothing names its file, so it cannot leave.
    """
    (budget := budget_for(home, counted)).check(noise.rho, counted.batches)
    values = noise.add(exact, None if seed is None else (seed, len(budget.charges)))
    entry = ChargeEntry(
        question=question,
        purpose=purpose,
        rho=noise.rho,
        batches=counted.batches,
        seeded=seed is not None,
        file=home.ledger.attach(
            pack_arrays({"values": values, **asked}, {"format": FORMAT.version})
        ),
    )
    return Payment(_batch_entry(home, counted, keep=True), entry)


def stored(home: OwnerHome, paid: ChargeEntry) -> Arrays:
    """A draw's noisy `values`, and what was kept with them."""
    arrays, header = unpack_arrays(home.ledger.attachment(paid), "A draw of the ledger")
    return FORMAT.upgrade(header | arrays, "A draw of the ledger")


def _paid(home: OwnerHome, question: str) -> ChargeEntry | None:
    home.check_ledger()
    found = [entry for entry in home.ledger.entries(ChargeEntry) if entry.question == question]
    return found[-1] if found else None


def _batch_entry(home: OwnerHome, counted: Counted, keep: bool = False) -> tuple[PeopleEntry, ...]:
    budget, new = budget_of(home), counted.newcomers
    if new is None or len(budget.batches) > counted.batches[-1]:  # an earlier charge has made it
        return ()
    entry = PeopleEntry(
        file=home.ledger.attach(new.keys.to_bytes()) if keep else "",
        rows=len(new.keys),
        people=new.keys.count() if keep and new.known_by == "person" else len(new.keys),
        known_by=new.known_by,
        schema_hash=new.schema_hash,
        inherited=budget.dearest() if new.may_be_known or new.replaces else 0,
        replaces=new.replaces,
        salt=secrets.token_hex(16),
    )
    return (entry,)
