"""A daemon's log for one of its studies."""

import logging

from inpp.home.owner import OwnerHome
from inpp.protocol.identity import study_folders

_log = logging.getLogger("inpp.parties.input")


class Journal:
    """Writes lines, which name their study if the home has several."""

    def __init__(self, home: OwnerHome) -> None:
        self._home, self._said = home, set[str]()

    def write(self, level: int, message: str) -> None:
        if len(study_folders(self._home.folder)) > 1:
            message = f"[{self._home.membership.study}] {message}"
        _log.log(level, "%s", message)

    def once(self, level: int, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.write(level, message)

    def ask_steward(self, what: str, reasons: tuple[str, ...]) -> None:
        if reasons:
            self.once(logging.WARNING, " ".join([*reasons, "It waits for the steward."]))
        self.once(
            logging.INFO,
            f"The study asks for {what}. Review it with `{self._home.command('input approve')}`.",
        )
