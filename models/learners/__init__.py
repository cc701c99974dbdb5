"""The base learners, one to a file."""

from inpp.models.learners.base import Context, Learner
from inpp.models.learners.forest import ForestLearner
from inpp.models.learners.network import NetworkLearner
from inpp.models.learners.svm import SvmLearner

LEARNERS: dict[str, type[Learner]] = {
    learner.name: learner for learner in (NetworkLearner, SvmLearner, ForestLearner)
}

__all__ = ["LEARNERS", "Context", "Learner"]
