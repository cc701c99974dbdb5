"""Advice on all that a home has released, as boxes or as tallies."""

from inpp.disclosures.boxes.owner.advice import advise_on_boxes
from inpp.disclosures.tallies.owner.advice import advise_on_counted
from inpp.home.owner import OwnerHome
from inpp.home.population import Population
from inpp.privacy.encoders import Safeguards
from inpp.privacy.ledger.changes import Changes
from inpp.protocol.messages import Study


def advise(
    home: OwnerHome,
    study: Study,
    read: tuple[Changes, Safeguards] | None = None,
    population: Population | None = None,
) -> list[str]:
    """Say what still stands, and what to run. `read` and `population` save reading the table."""
    return [*advise_on_boxes(home, study, read), *advise_on_counted(home, study, population)]
