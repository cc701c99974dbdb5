"""An exact summary less the boxes gives no count below k, whichever of them is sent first."""

import numpy as np
import pytest

from inpp.privacy.ledger.entries import AnswerEntry
from inpp.tables import Release
from tests.support.evidence import describe, release
from tests.support.tables import clinic

K = 5


def remainders(home):
    """As a curious operator would work them out, for the outcome and each column of categories."""
    schema, sent = home.study.schema, Release.from_bytes(home.ledger.attachment(home.decision))
    summary = home.sent(AnswerEntry)[-1].answer.summary
    spans = {column.name: at for column, at in schema.categorical()}
    for boxes in (sent.coarse, sent.finest()):
        codes = boxes.labels.codes
        for histogram in summary.histograms:
            if histogram.column == schema.label:
                for code, count in enumerate(histogram.counts[:-1]):
                    yield count - boxes.counts[codes == code].sum()
            if at := spans.get(histogram.column):
                allowed = boxes.boxes.hi[:, at] > 0
                alone = np.where(allowed.sum(axis=1) == 1, allowed.argmax(axis=1), -1)
                for cell, count in enumerate(histogram.counts[:-1]):
                    yield count - boxes.counts[alone == cell].sum()
                for group in histogram.groups:
                    for code, count in enumerate(group.counts):
                        inside = np.isin(alone, group.cells) & (codes == code)
                        yield count - boxes.counts[inside].sum()


def with_a_small_ward(rows, seed):
    """Its few people are alike, so that most of them share a box."""
    frame = clinic(rows, seed).replace({"ward": {"west": "east"}})
    alike = frame.index[frame["diagnosis"] == "flu"][: K + 2 + seed]
    frame.loc[alike] = frame.loc[[alike[0]] * len(alike)].assign(ward="west").set_index(alike)
    frame.loc[alike, "weight"] = 70 + np.arange(len(alike)) / 10
    return frame


@pytest.mark.parametrize("boxes_first", [True, False])
def test_no_remainder_is_small(study, boxes_first):
    policy = {"approval": "auto", "event_counts": True}
    tables = [with_a_small_ward(rows, seed) for seed, rows in enumerate((70, 90, 120, 160, 260))]
    homes = [study.owner(f"site{n}", table, **policy) for n, table in enumerate(tables)]
    for home in homes if boxes_first else ():
        release(home)
    describe(study, *homes, by_outcome=True)
    for home in () if boxes_first else homes:
        release(home)
    found = np.array([each for home in homes for each in remainders(home)])
    assert len(found) > 100
    assert not found[(found > 0) & (found < K)].tolist()
