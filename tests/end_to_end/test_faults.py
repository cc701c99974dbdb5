from tests.support.faults import FAULTS, FaultRun


def test_one_fault_of_each_kind_loses_and_doubles_nothing(tmp_path):
    with FaultRun(tmp_path, seed=0) as run:
        tally = run.run(len(FAULTS))
    assert [tally[f"faults: {fault}"] for fault in FAULTS] == [1] * len(FAULTS)
    assert tally["releases stored"] >= 4
    assert tally["jobs done"] + tally["jobs failed"] >= 1
