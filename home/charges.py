"""Paying for noise. A charge is in the ledger, with its noisy values, before anything leaves.

These give entries for the gate to record, and need the home's lock until it has.
"""

import secrets
from dataclasses import dataclass, replace

import numpy as np

from inpp.home.misfits import check_fit
from inpp.home.owner import OwnerHome
from inpp.home.population import Adding, Counted
from inpp.privacy.ledger.entries import ChargeEntry, Entry, FreshStartEntry, PeopleEntry
from inpp.privacy.noise.budget import Budget
from inpp.privacy.noise.gaussian import Gaussian
from inpp.storage.arrays import Arrays, pack_arrays, unpack_arrays
from inpp.storage.formats import Format
from inpp.tables.guarantee import Guarantee

FORMAT = Format()


@dataclass(frozen=True, eq=False)
class Payment:
    """A charge that is yet to be recorded, after the `batch` that it makes, if any."""

    batch: tuple[PeopleEntry, ...]
    charge: ChargeEntry

    @property
    def entries(self) -> tuple[Entry, ...]:
        return *self.batch, self.charge

    def reduced_to(self, cost: Guarantee) -> "Payment":
        return replace(self, charge=self.charge.model_copy(update={"reduced_to": cost}))


def budget_of(home: OwnerHome, *planned: Entry) -> Budget:
    return Budget([*home.ledger.entries(Entry), *planned], home.policy)


def usable_charges(home: OwnerHome) -> dict[int, ChargeEntry]:
    """Give the charges whose noise may serve again, by their places among all charges.

    Noise from a seed stays in its simulation. A draw from before a fresh start may be one that the
    study never had, and that the cost which was assumed then does not cover.
    """
    starts = [e.number for e in home.ledger.entries(FreshStartEntry) if e.spent is not None]
    return {
        place: charge
        for place, charge in enumerate(home.ledger.entries(ChargeEntry))
        if charge.number > max(starts, default=0)
        and (charge.recipient == home.recipient or not charge.seeded)
    }


def paid_for(home: OwnerHome, question: str) -> ChargeEntry | None:
    home.check_ledger()
    found = [entry for entry in usable_charges(home).values() if entry.question == question]
    return found[-1] if found else None


def check(home: OwnerHome, counted: Counted, rho: float) -> None:
    """Raise unless these people can pay, and their table fits."""
    budget_of(home, *batch_entry(home, counted)).check(rho, counted.batches)
    check_fit(counted.misfits)


def charge(
    home: OwnerHome,
    counted: Counted,
    question: str,
    rho: float,
    purpose: str,
    *,
    seeded: bool = False,
) -> Payment:
    """Pay ahead for noise that is drawn elsewhere."""
    check(home, counted, rho)
    entry = ChargeEntry(
        question=question, purpose=purpose, rho=rho, batches=counted.batches, seeded=seeded
    )
    return Payment(batch_entry(home, counted, keep=True), entry)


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
    """Make a draw for the caller to record, and keep it with what was `asked`.

    Until it is recorded nothing names its file, so it cannot leave.
    """
    check(home, counted, noise.rho)
    values = noise.add(exact, None if seed is None else (seed, len(budget_of(home).charges)))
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
    return Payment(batch_entry(home, counted, keep=True), entry)


def stored(home: OwnerHome, paid: ChargeEntry) -> Arrays:
    """Give a draw's noisy `values`, and what was kept with them."""
    arrays, header = unpack_arrays(home.ledger.attachment(paid), "A draw of the ledger")
    return FORMAT.upgrade(header | arrays, "A draw of the ledger")


def batch_entry(home: OwnerHome, counted: Counted, keep: bool = False) -> tuple[PeopleEntry, ...]:
    """Give the entry of the new batch, if any. One that is to be recorded must `keep` its keys."""
    if (new := counted.new) is None:
        return ()
    entry = PeopleEntry(
        file=home.ledger.attach(new.keys.to_bytes()) if keep else "",
        rows=len(new.keys),
        people=new.keys.count() if keep and new.known_by == "person" else len(new.keys),
        known_by=new.known_by,
        schema_hash=new.schema_hash,
        inherited=0 if new.adding == Adding.NEW_PEOPLE else budget_of(home).dearest(),
        replaces=new.adding == Adding.EVERYONE,
        salt=secrets.token_hex(16),
    )
    return (entry,)


def cap_objections(home: OwnerHome) -> list[str]:
    """Say why no charge is approved automatically: without a cap, nothing else bounds them."""
    return (
        [] if home.policy.is_capped else ["The policy sets no `record_epsilon` to bound the cost."]
    )
