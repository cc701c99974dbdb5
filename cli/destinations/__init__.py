"""What a command may replace at a path of the user's."""

from inpp.cli.destinations import kinds
from inpp.cli.destinations.rule import check_outputs

__all__ = ["check_outputs", "kinds"]
