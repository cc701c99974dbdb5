"""What the `private` preset releases: noisy counts of ranges that the public schema fixes."""

from inpp.tables.tallies.layout import STEPS, TallyLayout
from inpp.tables.tallies.question import SumQuestion
from inpp.tables.tallies.release import Tallies

__all__ = ["STEPS", "SumQuestion", "Tallies", "TallyLayout"]
