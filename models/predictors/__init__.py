"""Trained base classifiers as plain arrays.

They depend on no library's object layout, so a stored model outlives library upgrades, and
loading one runs no code.
"""

from inpp.models.predictors.linear import Linear
from inpp.models.predictors.network import Network
from inpp.models.predictors.splines import Splines
from inpp.models.predictors.svm import KERNELS, SupportVectors, kernel_matrix
from inpp.models.predictors.trees import BoostedTrees, Forest

Predictor = Linear | Splines | BoostedTrees | Network | SupportVectors | Forest
PREDICTORS: dict[str, type[Predictor]] = {
    predictor.kind: predictor
    for predictor in (Linear, Splines, BoostedTrees, Network, SupportVectors, Forest)
}

__all__ = [
    "KERNELS",
    "PREDICTORS",
    "BoostedTrees",
    "Forest",
    "Linear",
    "Network",
    "Predictor",
    "Splines",
    "SupportVectors",
    "kernel_matrix",
]
