"""The check of the computation party's audit log."""

from inpp.cli.checks.check import Check
from inpp.parties.computation.store.audit_log import ADVICE, AuditLog
from inpp.parties.computation.store.home import ComputeHome


def examine(home: ComputeHome) -> Check:
    """Check the audit log. A fault is only a warning, since the study can go on."""
    log = AuditLog.of(home)
    if problems := log.problems():
        return Check("warning", "audit log", " ".join(problems), ADVICE)
    return Check("ok", "audit log", f"Its {len(log.events):,} entries verify.")
