"""Measuring what a release gives away, beyond what is promised."""

from inpp.privacy.risk.attacks import Risk
from inpp.privacy.risk.shape import Shape, describe_release
from inpp.privacy.risk.trial import Trial, measure_risk, run_trials

__all__ = ["Risk", "Shape", "Trial", "describe_release", "measure_risk", "run_trials"]
