"""What a merge has to say."""

from dataclasses import dataclass, field

from inpp.storage.errors import Problems


@dataclass(frozen=True)
class Remarks:
    """The problems that stop a merge, notes on it, and each column's disagreements."""

    problems: Problems = field(default_factory=lambda: Problems("The set of drafts"))
    notes: list[str] = field(default_factory=list)
    disagreements: list[tuple[str, str]] = field(default_factory=list)

    def doubt(self, column: str, sentence: str) -> None:
        self.disagreements.append((column, sentence))
