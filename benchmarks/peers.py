"""Ordinary classifiers for raw rows, each with the grid that it is tuned over."""

from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC

LOGISTIC = LogisticRegression(max_iter=1_000), {"C": [0.1, 1, 10]}
SVM = SVC(cache_size=1_000), {"C": [0.3, 1, 3, 10, 30], "gamma": ["scale", 0.02, 0.2]}
FOREST = RandomForestClassifier(random_state=0), {"min_samples_leaf": [1, 3]}
NETWORK = MLPClassifier((100, 100), random_state=0), {"learning_rate_init": [0.001, 0.01]}
BOOSTING = (
    HistGradientBoostingClassifier(random_state=0),
    {"learning_rate": [0.03, 0.1], "max_depth": [3, None]},
)
