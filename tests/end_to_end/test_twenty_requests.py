import numpy as np
import pandas as pd
import pytest

from inpp.home.owner import OwnerHome
from inpp.parties.computation.store import members
from inpp.protocol.identity import Role
from inpp.protocol.joining import join
from inpp.protocol.messages import read_encoding
from inpp.tables import Boxes, Encoding, Groups
from inpp.tables.reading import ReadOptions
from inpp.tables.sets import row_bytes
from tests.support.gate import propose
from tests.support.processes import eventually
from tests.support.study import LocalStudy, releases_in, set_policy
from tests.support.tables import as_records, clinic, save

pytestmark = pytest.mark.usefixtures("forked")

K = 5
EVERYONE = clinic(420).rename_axis("id").reset_index()

# What changes before each request, and whether the owner can comply.
REQUESTS = [
    ({"q": 0.1}, True),
    ({"q": 0.1, "restart": "owner"}, True),
    ({"q": 0.2, "shuffle": 1}, True),
    ({"k": 6}, False),
    ({"q": 0.3, "rows": 243}, True),
    ({"q": 0.0, "restart": "server"}, True),
    ({"preset": "strict"}, False),
    ({"q": 0.4, "rows": 300, "shuffle": 2}, True),
    ({"preset": "paper"}, False),
    ({"q": 0.4, "policy": {"min_width": 3}}, False),
    ({"q": 0.5, "policy": {"min_width": 1}, "restart": "owner"}, True),
    ({"q": 0.5, "rows": 340}, True),
    ({"k": 3, "policy": {"min_k": 2}}, False),
    ({"q": 0.6, "restart": "study"}, True),
    ({"q": 0.6, "policy": {"never_release": ["age"]}}, True),
    ({"q": 0.7, "policy": {"never_release": []}, "shuffle": 3}, True),
    ({"q": 0.7, "policy": {"sensitive": {"ward": 3}}}, False),
    ({"q": 0.8, "policy": {"sensitive": {}}, "rows": 420, "restart": "owner"}, True),
    ({"q": 0.3, "policy": {"holdout_share": 0.0}}, True),
    ({"q": 1.0, "shuffle": 4}, True),
]


def test_intersecting_all_that_twenty_requests_got_leaves_each_record_among_k(tmp_path, daemons):
    first, second = (LocalStudy(tmp_path / name) for name in ("first", "second"))
    with first, second:
        study, rows = first, 240
        presets = ["balanced", "strict", "paper"]
        home = study.owner(
            "north", EVERYONE[:rows], ReadOptions(id_column="id"), approval="auto", presets=presets
        )
        for change, complies in REQUESTS:
            if change.get("restart") in ("owner", "study"):
                daemons.running["north"].kill()
                daemons.running.pop("north").wait()
            if change.get("restart") == "server":
                study.restart()
            if change.get("restart") == "study":
                study = second
                join(members.invite(study.home, "north", Role.INPUT), home.folder, replace=True)
            rows = change.get("rows", rows)
            save(
                EVERYONE[:rows].sample(frac=1, random_state=change.get("shuffle", 0)),
                first.folder / "north.csv",
            )
            set_policy(home, **change.get("policy", {}))
            with study.home.database.transaction() as connection:  # to see the owner answer anew
                connection.execute("UPDATE parties SET state = 'asked' WHERE role = 'input'")
            asked = Encoding.of(change.get("preset", "balanced"), change.get("k"), change.get("q"))
            study.operator.request(asked)
            if "north" not in daemons.running:
                daemons.start("north", "input", "serve", "--home", home.folder)

            def answered(study=study, asked=asked, complies=complies):
                party = study.party("north")
                if complies:
                    return (
                        party.state == "released"
                        and read_encoding(party.release.encoding) == asked
                        and party.release.digest
                        == propose(OwnerHome(home.folder), study.home.study).digest
                    )
                return party.state == "refused" and "regroup" in party.reason

            eventually(answered)

    schema = study.schema
    releases = [r for each in (first, second) for r in releases_in(each.wiretap, schema)]
    received = Groups.concatenate([part for r in releases for part in (r.coarse, r.fine)])
    assert len(releases) >= 12

    # Give the attacker more than it has: which boxes were made from which record.
    cohorts, records = home.cohorts(), as_records(EVERYONE, options=ReadOptions(id_column="id"))
    keys = home.match(records, schema, cohorts).keys.content
    released = pd.Index(keys).get_indexer(
        np.concatenate([c.keys.content[c.batch.released] for c in cohorts])
    )
    assert len(set(released)) == len(released) == releases[-1].coarse.counts.sum() > 380
    own = Boxes.concatenate([c.batch.fine.boxes[c.batch.home[c.batch.released]] for c in cohorts])
    assert own.contains(records.boxes[released]).all()

    # Every box ever received, blank columns aside, is a final group or a hull of final groups.
    final = Groups.concatenate([releases[-1].coarse, releases[-1].fine]).boxes
    shown = (received.boxes.lo[:, 1:], received.boxes.hi[:, 1:])
    assert np.isin(row_bytes(*shown), row_bytes(final.lo[:, 1:], final.hi[:, 1:])).all()

    for row in range(len(own)):
        about = received.boxes[received.boxes.contains(own[[row]])]
        narrowest = Boxes(about.lo.max(axis=0)[None], about.hi.min(axis=0)[None])
        same_class = records.labels.codes[released] == records.labels.codes[released[row]]
        assert (narrowest.contains(records.boxes[released]) & same_class).sum() >= K
