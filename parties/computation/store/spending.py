"""What each owner has said of its budget for differential privacy."""

from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.messages import read_spending
from inpp.protocol.v1 import study_pb2
from inpp.tables.guarantee import Spending


def note(home: ComputeHome, party: int, said: study_pb2.Spending) -> None:
    spending = read_spending(said)
    text = spending and spending.model_dump_json()
    with home.database.transaction() as connection:
        update = "UPDATE parties SET spending = ?1 WHERE id = ?2 AND spending IS NOT ?1"
        connection.execute(update, (text, party))


def by_owner(home: ComputeHome) -> dict[str, Spending]:
    found = "SELECT name, spending FROM parties WHERE spending NOTNULL AND revoked IS NULL"
    return {name: Spending.model_validate_json(text) for name, text in home.database.query(found)}
