"""What a command may replace at a path of the user's."""

from inpp.study.destinations import kinds
from inpp.study.destinations.rule import check_outputs

__all__ = ["check_outputs", "kinds"]
