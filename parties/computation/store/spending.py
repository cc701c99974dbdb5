"""What each owner has said of its budget for differential privacy."""

from inpp.parties.computation.store import history
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.members import Caller
from inpp.protocol.messages import read_spending
from inpp.protocol.v1 import study_pb2
from inpp.tables.guarantee import Spending


def note(home: ComputeHome, owner: Caller, said: study_pb2.Spending) -> None:
    """Keep what an owner says. A cost never falls, so a lower one is from an older ledger."""
    spending = read_spending(said)
    text = spending and spending.model_dump_json()
    with home.database.transaction() as connection:
        found = connection.execute("SELECT spending FROM parties WHERE id = ?", (owner.party,))
        known = found.fetchone()[0]
        if text == known or (known and _is_lower(spending, Spending.model_validate_json(known))):
            return
        connection.execute("UPDATE parties SET spending = ? WHERE id = ?", (text, owner.party))
        if text:
            history.add(connection, owner.name, "cost", text)


def highest(home: ComputeHome, owner: str) -> list[study_pb2.Spending]:
    """Give the highest cost that was ever reported under a name, at each δ."""
    told = map(Spending.model_validate_json, history.marks(home, owner, "cost"))
    by_delta = {each.delta: each.epsilon for each in sorted(told, key=lambda each: each.epsilon)}
    return [study_pb2.Spending(epsilon=most, delta=delta) for delta, most in by_delta.items()]


def _is_lower(said: Spending | None, known: Spending) -> bool:
    if said is None:
        return known.epsilon > 0
    return said.delta == known.delta and said.epsilon < known.epsilon


def by_owner(home: ComputeHome) -> dict[str, Spending]:
    telling = "parties WHERE spending NOTNULL AND revoked IS NULL"
    found = home.database.query_at_once(("name", "spending"), telling)
    return {row["name"]: Spending.model_validate_json(row["spending"]) for row in found}
