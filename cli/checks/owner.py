"""Checks of an owner's home: its ledger, and whether its table and policy fit the study."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from inpp.cli.checks.check import Check
from inpp.disclosures.boxes.owner.advice import advise
from inpp.disclosures.tallies.owner import proposals as tallies
from inpp.home.misfits import leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.home.population import read_population
from inpp.parties.input.continuity import ask_study, marks_in
from inpp.privacy.ledger.changes import Changes
from inpp.privacy.policy import Refusal
from inpp.protocol.channel import Unreachable, connect
from inpp.protocol.messages import Study
from inpp.storage.errors import InppError


def examine(folder: Path, study: Study | None) -> Iterator[Check]:
    subject, fix = "ledger", "Restore the ledger's folder from a backup."
    try:
        home = OwnerHome(folder)
        remembered = []
        if study:
            with suppress(Unreachable), connect(home.membership) as channel:
                remembered = marks_in(home, ask_study(channel))
        home.check_ledger(also=remembered)
        yield Check("ok", subject, f"Its {len(home.ledger.verify())} entries verify.")
        subject, fix = "policy", f"Edit {home.policy_file}."
        policy = home.policy
        if study is None:
            return
        is_tallied = study.encoding.mechanism.is_tallied
        try:
            home.check_schema()
            if not policy.is_federated_only:
                policy.check(study.encoding, study.schema)
                if is_tallied and tallies.is_pending(home, asked := tallies.propose(home, study)):
                    tallies.check(home, asked)
            yield Check("ok", subject, "It allows what the study asks for.")
        except Refusal as refusal:
            ask = "Ask the operator for other settings, or change the policy if you accept these."
            yield Check("warning", subject, str(refusal), ask)

        subject, fix = (
            "schema match",
            "Correct the table, or tell `inpp input serve` how to read it.",
        )
        if is_tallied:
            found = read_population(home, study.schema)
            records, hidden, advice = found.records, found.hidden, advise(home, study, None, found)
        else:
            matched, safeguards = home.read_matched(study.schema, policy, home.cohorts())
            records, hidden = matched.records, safeguards.never_release
            advice = advise(home, study, (Changes.of(matched), safeguards))
        misfits = leaving_misfits(records, study.schema, hidden, policy)
        for misfit in misfits:
            yield Check("warning", subject, str(misfit), "Pass its option to `inpp input serve`.")
        if not misfits:
            yield Check("ok", subject, f"The table's {len(records):,} rows fit the study's schema.")
        for note in records.notes:
            yield Check("warning", subject, note, f"Nothing, if that is intended. Or: {fix}")
        for sentence in advice:
            yield Check("warning", "what has left", sentence, "Nothing, if that may stand.")
    except InppError as error:
        yield Check("problem", subject, str(error), fix)
