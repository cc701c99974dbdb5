"""Measuring what a release gives away, beyond what is promised."""

from inpp.privacy.risk.attacks import Risk, attack
from inpp.privacy.risk.shape import Shape, describe_release
from inpp.privacy.risk.trial import Trial, measure_risk, run_trial, run_trials

__all__ = [
    "Risk",
    "Shape",
    "Trial",
    "attack",
    "describe_release",
    "measure_risk",
    "run_trial",
    "run_trials",
]
