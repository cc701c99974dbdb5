from tests.support.faults.run import FaultRun, faults_for


def test_one_fault_of_each_kind_loses_and_doubles_nothing(tmp_path, forking_python):
    faults = faults_for("boxes")
    with FaultRun(tmp_path, "boxes", forking_python, seed=0) as run:
        tally = run.run(len(faults))
    assert [tally[f"faults: {fault}"] for fault in faults] == [1] * len(faults)
    assert tally["releases stored"] >= 3
    assert tally["trainings done"] >= 1
    assert tally["stored files parsed by jobs"] >= 2
