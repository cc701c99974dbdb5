"""The base learners, one to a file."""

from collections.abc import Iterable

from inpp.models.learners.base import Context, Learner
from inpp.models.learners.boosting import BoostingLearner
from inpp.models.learners.forest import ForestLearner
from inpp.models.learners.linear import LinearLearner
from inpp.models.learners.network import NetworkLearner
from inpp.models.learners.svm import SvmLearner
from inpp.models.learners.tabular import LikelihoodLearner

LEARNERS: dict[str, type[Learner]] = {
    learner.name: learner
    for learner in (NetworkLearner, SvmLearner, ForestLearner, LinearLearner, BoostingLearner)
}
# The choices of learner that stand for several.
MIXES = {"auto": ("linear", "boosting", "network"), "all": ("network", "svm", "forest")}


def by_log_loss(learners: Iterable[str]) -> bool:
    """Tell whether a search among them is for good probabilities, and not just the right class."""
    return any(issubclass(LEARNERS[name], LikelihoodLearner) for name in learners)


__all__ = ["LEARNERS", "MIXES", "Context", "Learner", "NetworkLearner", "by_log_loss"]
