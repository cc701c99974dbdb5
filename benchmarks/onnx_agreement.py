"""Each kind of model as ONNX, beside `inpp predict`, on held-out rows of tables with real sites."""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from benchmarks.federation.in_process import regress, train_privately
from benchmarks.harness import NO_NOISE, arguments, print_table, run_all, simulate, trial_inputs
from benchmarks.intervals.in_process import Study
from benchmarks.intervals.real_sites import TABLES, split
from inpp import study
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Card, FitReport, Training
from inpp.models.bundle.onnx_export import TOLERANCE, export_onnx
from inpp.models.ensemble import Ensemble
from inpp.models.mviiie.joint import train_jointly
from inpp.models.tallies.training import train_on_tallies
from inpp.study.tally_preview import trial_fit
from inpp.tables import Encoding, Schema

LEARNERS = ("auto", "linear", "boosting", "network", "forest")
MODELS = ("noisy counts", *LEARNERS, "private linear", "private network", "federated", "regression")
_CHANGED_SHARE = 0.3


def train(files: tuple[Path, Path], kind: str) -> Ensemble:
    """Each site is an owner. A run without noise has three owners, since each is a process."""
    if kind == "federated":
        options = *NO_NOISE, "--rounds=5", "--drop=site", "--no-baselines"
        return Bundle.load(simulate(files, 0, *options)["model"]).model
    if kind in LEARNERS:
        groups = Study.of(files, 0, "site")
        search = "none" if kind in ("network", "forest") else "quick"
        settings = Training(learner=kind, search=search, seed=0).options()
        return list(train_jointly(groups.releases(), groups.inputs.schema, **settings))[-1][0]
    inputs = trial_inputs(
        files[0], 0, fine=kind == "regression", owner_column="site", test=files[1]
    )
    if kind == "regression":
        return regress(inputs)[0]
    if kind == "noisy counts":
        _, sent = trial_fit([*inputs.owners.values()], inputs.schema, Encoding.of("private"), 0)
        return train_on_tallies(sent, inputs.schema, Training())[1][0]
    return train_privately(inputs, kind.removeprefix("private "), 3, 0)[0]


def sealed(model: Ensemble) -> bytes:
    card = Card(
        model="job1-model2",
        study="benchmark",
        stage=2,
        created="2026-01-01T00:00:00Z",
        training=Training(),
        contributions=(),
        fit=FitReport(device="cpu", views=(), curves=()),
    )
    return Bundle(model, card).seal(Ed25519PrivateKey.generate())


def queries(path: Path, schema: Schema) -> pd.DataFrame:
    """The rows as they are; then with blanks, with cut points, and with values beyond the ends."""
    real = pd.read_csv(path, dtype=str, keep_default_na=False)[list(schema.names)]
    rng, on_cuts, beyond = np.random.default_rng(0), real.copy(), real.copy()
    for column, _ in schema.numeric():
        first, *_, last = column.grid
        outside = first - (last - first), first - 1, last + 1, last + (last - first)
        for frame, values in ((on_cuts, column.grid), (beyond, outside)):
            rows = rng.random(len(real)) < _CHANGED_SHARE
            frame.loc[rows, column.name] = [f"{v:.15g}" for v in rng.choice(values, rows.sum())]
    blanked = real.mask(rng.random(real.shape) < _CHANGED_SHARE, "")
    return pd.concat([real, blanked, on_cuts, beyond], ignore_index=True)


def features(rows: pd.DataFrame, metadata: dict[str, str]) -> np.ndarray:
    """Make `X` as the manual tells a user to, from the file's own metadata."""
    names, others = (json.loads(metadata[key]) for key in ("features", "other"))
    columns = []
    for name in names:
        if name in rows:
            columns.append(rows[name].replace("", "nan").astype(float))
            continue
        column, _, category = name.partition("=")
        cells = rows[column]
        is_unlisted = ~(f"{column}=" + cells).isin(names)
        is_hot = (cells == category) | (is_unlisted & (others.get(column) == category))
        columns.append(is_hot.astype(float).mask(cells == ""))
    return np.column_stack(columns)


def differences(data: Path, name: str, kind: str, models: Path) -> np.ndarray:
    """Give each row's largest difference, for float32 and for float64."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    with tempfile.TemporaryDirectory() as folder:
        files, path = split(data, name, 0, Path(folder)), models / f"{name} {kind}.inpp"
        if not path.exists():
            path.write_bytes(sealed(train(files, kind)))
        bundle = Bundle.load(path)
        rows = queries(files[1], bundle.schema)
        rows.to_csv(table := Path(folder) / "queries.csv", index=False)
        predicted = study.predict(path, table, accept_misfit=bundle.schema.names)
    found = []
    for precision in (np.float32, np.float64):
        exported = export_onnx(bundle, double=precision is np.float64)
        session = onnxruntime.InferenceSession(exported.content)
        x = features(rows, session.get_modelmeta().custom_metadata_map).astype(precision)
        if bundle.model.measured:
            x = np.stack([x, x], axis=2)
        answers = [session.run(None, {"X": part})[0] for part in np.array_split(x, 32)]
        found.append(np.abs(np.vstack(answers) - predicted.summary["probabilities"]).max(axis=1))
    print(name, kind, len(rows), np.max(found, axis=1), file=sys.stderr)
    return np.array(found)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--kinds", nargs="+", default=MODELS)
    parser.add_argument("--models", type=Path, help="keep the trained models here, and reuse them")
    options, lines = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for kind in options.kinds:
            cases = [
                (options.data, name, kind, options.models or Path(folder))
                for name in options.tables
            ]
            rows = np.hstack(run_all(differences, cases, options.jobs))
            largest = (f"{each:.0e}" for each in rows.max(axis=1))
            beyond = (rows > TOLERANCE).any(axis=0).sum()
            lines.append((kind, f"{rows.shape[1]:,}", *largest, beyond))
    print_table(("Model", "Rows", "float32", "`--double`", "Rows beyond 0.001"), lines)


if __name__ == "__main__":
    main()
