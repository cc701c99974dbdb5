"""Six rows a person: what grouping k people costs in AUROC beside k rows, and the risks of both."""

import tempfile
from dataclasses import replace
from pathlib import Path

from sklearn.metrics import roc_auc_score

from benchmarks.harness import arguments, print_table, spread
from benchmarks.risk.attacks import HEADERS, figures, risk_of
from benchmarks.risk.tables import load, shuffled_table, with_visits
from inpp.models.mviiie.joint import train_jointly
from inpp.privacy.encoders import assemble, encode
from inpp.privacy.randomness import Randomness
from inpp.tables import Encoding, Records

PEOPLE = 1_000


def main() -> None:
    options = arguments(__doc__).parse_args()
    frame, seeds = shuffled_table(options.data, "ist_hospitals"), range(options.seeds)
    with tempfile.TemporaryDirectory() as folder:
        people, schema = load(with_visits(frame[:PEOPLE]), Path(folder) / "t.csv")
        test, _ = load(frame[PEOPLE:], Path(folder) / "t.csv", schema)

    def auroc(records: Records, seed: int) -> float:
        batch = encode(records, schema, Encoding.of("balanced"), randomness=Randomness(seed))
        release = assemble([batch], schema, Encoding.of("balanced"))
        *_, (model, _) = train_jointly([release], schema, learner="linear", random_state=seed)
        return roc_auc_score(test.labels.codes, model.predict_proba(test.boxes)[:, 1])

    rows = []
    for title, by_rows in (("5 rows", True), ("5 people", False)):
        seen = replace(people, people=None) if by_rows else people
        risks = [risk_of(people, schema, seed, by_rows=by_rows) for seed in seeds]
        linkage = spread(risk.linkage.value for risk in risks)
        rows.append((title, spread(auroc(seen, seed) for seed in seeds), *figures(risks), linkage))
    print_table(("A group holds", "AUROC", *HEADERS, "Own row picked"), rows)


if __name__ == "__main__":
    main()
