"""`inpp input start-afresh`."""

import textwrap

import typer

from inpp.cli.options import DEFAULT_HOME, Home, Json, Yes
from inpp.cli.output import confirm, report, warn

_REGROUPING = (
    "Rows that it does not know will be grouped again. Whoever has kept their earlier boxes, as "
    "the computation party may have even after a withdrawal, can intersect them with the new "
    "ones, and so narrow a record down to fewer than k. Hidden labels are drawn again, which "
    "spends their epsilon twice, and the count of scores may start again."
)
_ERASURES = (
    "People who were erased since are no longer kept out. A backup of the ledger avoids all this."
)


def start_afresh(yes: Yes = False, home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """Go on without a ledger that cannot be restored.

    Records may then leave a second time, in other boxes. Stop the daemon first.
    """
    from inpp.home.owner import OwnerHome
    from inpp.parties.input import continuity
    from inpp.parties.lifetime import sole_daemon
    from inpp.privacy.ledger.expected import name_marks
    from inpp.privacy.noise.cost import epsilon_of
    from inpp.storage.errors import InputError

    owner = OwnerHome(home)
    with sole_daemon(home):
        if (loss := continuity.find_loss(owner)) is None:
            raise InputError("The ledger is whole, and knows all that has left. Nothing to do.")
        state = "The ledger is kept, but is behind." if loss.is_kept else "A new ledger begins."
        unknown = f"It will not know of {name_marks(loss.forgone) or 'what left before'}."
        policy = owner.policy
        spent = round(epsilon_of(loss.spent, policy.delta), 3)
        risks = [] if policy.is_capped else [_REGROUPING]
        if policy.is_capped and not loss.is_known:
            risks.append(
                "The study could not say what was spent, and an unknown cost counts as the whole "
                f"cap of {policy.record_epsilon:g}: nothing more can be asked. If the study is "
                "only unreachable, say no, and run this again when it is back."
            )
        elif spent:
            risks.append(
                f"The budget is not refilled: everyone is taken to have spent ε = {spent:g}, the "
                "most that the study or this home knows of. No earlier draw of noise is sent again."
            )
        warn(*textwrap.wrap(" ".join([state, unknown, *risks, _ERASURES]), 96))
        if not (yes or confirm("Start afresh, and accept that risk?")):
            raise typer.Abort
        aside = continuity.start_afresh(home, loss)
    report(
        as_json,
        {"forgone": loss.forgone, "ledger_kept": loss.is_kept, "set_aside": aside and str(aside)}
        | {"spent": spent},
        "Started afresh, and wrote that in the ledger.",
        *[f"The broken ledger is now {aside}."] * bool(aside),
        *["Labellers need a new key, from `inpp input share-key`."] * (not loss.is_kept),
    )
