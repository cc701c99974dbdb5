"""What a paper must say of each way in which a model can have been made."""

from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.ways import boxes, federated, private_run, regression, tallies
from inpp.reports.study.ways.account import Account

__all__ = ["Account", "account_of"]


def account_of(facts: StudyFacts) -> Account:
    if run := facts.card.federation:
        if fit := regression.odds_of_positive(facts):
            return regression.account(facts, run, fit)
        if run.private:
            return private_run.account(facts, run, run.private)
        return federated.account(facts, run)
    if facts.card.tallies:
        return tallies.account(facts, facts.card.tallies)
    return boxes.account(facts)
