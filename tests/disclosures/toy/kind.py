import numpy as np

from inpp.disclosures.questions.noisy import Counting, NoisyAnswer
from inpp.disclosures.questions.proposals import question_kind
from inpp.privacy.small_cells import count_cells
from inpp.tables.tallies import STEPS


def propose(home, asked):
    schema = home.study.schema

    def count(records):
        cells = count_cells(records, schema)
        return STEPS * np.array([cells[name][-1] for name in schema.names])

    what = "how many people have a missing value in each column"
    counting = Counting(schema.hash, what, "missing values", len(schema.columns), count)
    return NoisyAnswer(home, asked, counting)


MISSING = question_kind("missing", "a count of missing values", propose, setting="missing_counts")
