"""Taking people out of the study."""

from inpp.parties.input.gate.erasures import deliver_erasures, due
from inpp.parties.input.steward.erasure import Erasure, plan_erasure, record_erasure

__all__ = ["Erasure", "deliver_erasures", "due", "plan_erasure", "record_erasure"]
