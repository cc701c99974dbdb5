"""Predicting LETTER's 6,000 test rows, against scikit-learn's RBF SVM. Both use one thread."""

import tempfile
import time
import timeit
from pathlib import Path

from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.harness import GROUPS, arguments, print_table, simulate, split_files
from inpp.models.bundle.archive import Bundle
from inpp.tables.reading import read_records


def main() -> None:
    options = arguments(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        files = split_files(options.data, "letter", Path(folder))
        bundle = Bundle.load(simulate(files, 0, GROUPS, "--no-baselines")["model"])
        train, test = (read_records(file, bundle.schema) for file in files)
    peer = make_pipeline(StandardScaler(), SVC(C=10)).fit(train.boxes.lo, train.labels.codes)
    with threadpool_limits(1):
        theirs = min(
            timeit.repeat(
                lambda: peer.predict(test.boxes.lo), timer=time.process_time, number=1, repeat=5
            )
        )
        ours = min(
            timeit.repeat(
                lambda: bundle.predict_proba(test.boxes),
                timer=time.process_time,
                number=1,
                repeat=5,
            )
        )
    print_table(
        ("Prediction", "CPU milliseconds, best of 5", "Speed"),
        [
            ("RBF SVM", f"{1e3 * theirs:.0f}", "1"),
            ("inpp", f"{1e3 * ours:.0f}", f"{theirs / ours:.0f} ×"),
        ],
    )


if __name__ == "__main__":
    main()
