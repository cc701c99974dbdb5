"""What each row is set beside. A command's peer is a new process too, with its imports."""

from benchmarks.wide.steps import Call, Floor, Peer, Script

_FEATURES = """
import pandas as pd
frame = pd.read_csv("table.csv")
x = frame.drop(columns=["site", "label"])
for name in x.select_dtypes(exclude="number"):
    x[name] = pd.factorize(x[name], sort=True)[0]
x = x.to_numpy(float)
"""
_PREDICTED = f"""{_FEATURES}
import pickle
shares = pickle.load(open("peer.pickle", "rb")).predict_proba(x)
"""
_WRITTEN = """
pd.DataFrame(shares).assign(call=shares.argmax(axis=1)).to_csv(
    "peer.csv", index=False, float_format="%.6g"
)
"""
_SCORED = """
from sklearn import metrics
metrics.roc_auc_score(frame["label"], shares[:, 1]), metrics.log_loss(frame["label"], shares)
"""
_FITTED = """
from sklearn.ensemble import HistGradientBoostingClassifier
HistGradientBoostingClassifier().fit(x, frame["label"])
"""

START = Peer(
    "start", Script("import numpy, grpc, cryptography.x509, pydantic.main, typer"), turns=3
)
READ = Peer("read", Script("from pyarrow import csv; csv.read_csv('table.csv')"), turns=3)
PREDICT = Peer("predict", Script(_PREDICTED + _WRITTEN))
SCORE = Peer("score", Script(_PREDICTED + _SCORED))
FIT = Peer("fit", Script(_FEATURES + _FITTED))

INSTANT = Peer("instant", Floor(0.1))
READ_CALL = Peer("read", Call("csv.read_csv('table.csv')"), turns=3)
PREDICT_CALL = Peer("predict", Call("peer.predict_proba(coded)"))
SCORE_CALL = Peer("score", Call("shares = peer.predict_proba(coded)" + _SCORED))
FIT_CALL = Peer("fit", Call("HistGradientBoostingClassifier().fit(coded, frame['label'])"))
NETWORK_FIT = Peer("network", Call("network = MLPClassifier(early_stopping=True).fit(x, y)"))
