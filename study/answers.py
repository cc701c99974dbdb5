"""What `describe` and `validate` share: the cost of an answer, the files, and waiting for sites."""

import json
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inpp.disclosures.summaries.server.description import Description
from inpp.disclosures.summaries.wording import describe_absent
from inpp.disclosures.validation.server.validation import Validation
from inpp.rendering.blocks import Document
from inpp.rendering.html import page_of
from inpp.rendering.text import Part
from inpp.storage.errors import InppError
from inpp.storage.files import write_atomically
from inpp.study.destinations import check_outputs
from inpp.study.destinations.kinds import Kind
from inpp.study.options.operator import Question
from inpp.tables.answers import ANSWER_EPSILON
from inpp.tables.guarantee import Guarantee
from inpp.tables.options import flag_for

_ASKED = "out", "positive", "compare", "groups", "record_epsilon", "delta", "by_outcome"


def cost_of(options: Question) -> Guarantee:
    epsilon = ANSWER_EPSILON if options.record_epsilon is None else options.record_epsilon
    return Guarantee.of(epsilon, options.delta)


class Answers:
    """Reports the sites' answers to one question. `outputs` are its page, its CSV and its JSON."""

    def __init__(self, options: Question, home: Path, outputs: Mapping[str, Kind]) -> None:
        self._options, self._home = options, home
        self._outputs = {Path(options.out, n): k for n, k in outputs.items()} if options.out else {}
        check_outputs(self._outputs, overwrite=options.overwrite)

    def report(
        self,
        found: Description | Validation,
        document: Document,
        csv: str,
        *,
        command: list[str],
        if_none: str,
    ) -> tuple[dict[str, Any], list[Part]]:
        """Write the files, and return the summary and the text. Raises if no figures can come."""
        summary, parts, files = found.model_dump(mode="json"), document.parts, []
        if not found.sites:
            reasons = describe_absent(found.absent)
            if not found.waiting_for:
                raise InppError("\n".join([if_none, *reasons]), code="no-answers")
            parts = ["Asked the sites. No figures have come yet.", *reasons]
        again = self._again(command) if found.waiting_for else None
        if again:
            parts.append(
                f"Waiting for {', '.join(found.waiting_for)}. Once they have answered, run "
                f"`{again}`. An answer that has not changed costs nothing more."
            )
        if self._outputs and found.sites:
            texts = page_of(document), csv, json.dumps(summary, indent=2)
            for path, text in zip(self._outputs, texts, strict=True):
                write_atomically(path, text)
            files = list(map(str, self._outputs))
            parts.append(f"Wrote {', '.join(files)}.")
        return summary | {"files": files, "next": again}, parts

    def _again(self, command: list[str]) -> str:
        """Spell the command that asks the same again."""
        words = ["inpp", "compute", *command, "--home", str(self._home)]
        for name in _ASKED:
            value = getattr(self._options, name, None)
            if value is True:
                words.append(flag_for(name))
            elif value:
                words += [flag_for(name), str(value)]
        return shlex.join(words)
