"""What a report lacks: figures that a command can supply, and what only the authors know."""

from collections.abc import Iterator
from typing import NamedTuple

from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed

_DESCRIPTION = "Table 1 of the participants, and how many were read, withheld and erased"
_VALIDATION = "Discrimination and calibration at sites that the model did not learn from"


class Missing(NamedTuple):
    """A part that the report lacks. `remedy` has commands, and no text of a user's."""

    what: str
    remedy: str


class ToSupply(NamedTuple):
    item: str
    topic: str
    what: str


def missing(facts: StudyFacts) -> Iterator[Missing]:
    description, validation = facts.description, facts.validation
    describe, validate = _remedies(facts)
    if not facts.described:
        yield Missing(_DESCRIPTION, describe)
    elif description and description.absent:
        yield Missing(f"The summaries of {listed(description.absent)}", _again("describe", facts))
    if not facts.validated:
        yield Missing(_VALIDATION, validate)
    elif validation and validation.absent:
        again = _again(f"validate {facts.card.model}", facts)
        yield Missing(f"Validation at {listed(validation.absent)}", again)
    if facts.record.erased:
        yield Missing("A model without the people who were erased", "Run `inpp compute train`.")


def _again(command: str, facts: StudyFacts) -> str:
    reasons = "The results below give each site's reason."
    if facts.is_trial:
        return reasons
    return f"{reasons} Once that is settled, run `inpp compute {command}` again."


def _remedies(facts: StudyFacts) -> tuple[str, str]:
    """Say how to get a description, and a validation, that no site has given."""
    run, command = facts.card.federation, f"validate {facts.card.model}"
    describe, validate = "Run `inpp compute describe`.", f"Run `inpp compute {command}`."
    outsider = f"a site that did not train, and run `inpp compute {command}`."
    known = [facts.settings[site] for site in facts.sites if site in facts.settings]
    hides = bool(known) and all(each.labels == "hidden" for each in known)
    is_closed = hides or len(facts.sites) < 2 or bool(run and (run.private or run.started_from))
    if is_closed:
        validate = f"The sites that trained it cannot validate it. Invite {outsider}"
    elif run and not facts.is_trial:
        validate = f"If every site allows `plain_updates`, run `inpp compute {command}`. "
        validate += "Otherwise first invite a site that did not train."
    if facts.is_trial:
        describe, validate = (
            f"Simulate again with `--{flag}`, or in Python `{flag}=True`."
            for flag in ("describe", "validate")
        )
        if is_closed:
            validate = (
                f"A simulation of this kind has no site for it. A study would invite {outsider}"
            )
    return (
        _again("describe", facts) if facts.description else describe,
        _again(command, facts) if facts.validation and not is_closed else validate,
    )


def to_supply(facts: StudyFacts) -> list[ToSupply]:
    shared = "Whether and how others can get the data, the code and the model's file."
    if facts.bundle.contains_boxes:
        shared += " This model's file holds released ranges, so the sites must agree."
    fairness = "How it was addressed, and why these subgroups were chosen."
    if not facts.has_subgroups:
        fairness = (
            "How it was addressed, and performance in subgroups. A plan's subgroups get that, and "
            "each site can measure it with `inpp evaluate --by COLUMN`."
        )
    return [
        ToSupply(*row)
        for row in (
            ("1, 2", "Title and abstract", "Name the population and the outcome."),
            (
                "3, 4",
                "Background and objectives",
                "The clinical context, existing models, who would use this one and for what, and "
                "known health inequalities.",
            ),
            (
                "5, 6",
                "Data and participants",
                "Where the records come from, their dates, the setting, who was eligible, and any "
                "treatments.",
            ),
            ("7", "Data preparation", "Any cleaning or selection before inpp read the tables."),
            (
                "8, 9",
                "Outcome and predictors",
                "How and when each was measured, by whom, whether blind, and why these predictors.",
            ),
            ("10", "Sample size", "Why this many participants and outcomes are enough."),
            (
                "12b, 12c, 12e",
                "Analysis",
                "Any predictor that was derived or rescaled beforehand, and why this kind of "
                "model and these measures.",
            ),
            (
                "12f, 24",
                "Model updating",
                "Any recalibration or retraining that an evaluation led to, and its results. "
                "This report is of one model.",
            ),
            (
                "14, 23a",
                "Fairness",
                fairness,
            ),
            ("15", "Model output", "Any threshold or risk groups, and the reasons for them."),
            (
                "16, 20c",
                "Development and evaluation",
                "How the sites differ in setting, in who was eligible, and in how they measured.",
            ),
            (
                "17",
                "Ethical approval",
                "The board that approved it, and the consent or its waiver.",
            ),
            ("18", "Open science", f"Funding, conflicts, protocol and registration. {shared}"),
            ("19", "Patients and the public", "How they were involved, or that they were not."),
            (
                "20",
                "Participants",
                "How many were excluded before the tables were made, and the time of follow-up.",
            ),
            (
                "21",
                "People and events",
                "Any count that the table of each analysis lacks, and those used for tuning.",
            ),
            ("22", "The model", "Where others can get its file, and on what terms."),
            (
                "25, 26, 27",
                "Discussion",
                "What the results mean, further limitations, what a user of the model needs, and "
                "the next steps.",
            ),
        )
    ]
