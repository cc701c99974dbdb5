"""Reporting on long work."""

from collections.abc import Callable

# Hears what is being done, and the share of the whole that is behind it.
Progress = Callable[[str, float], None]


def part_of(progress: Progress | None, title: str, start: float, end: float) -> Progress:
    """Return progress for a step that takes the whole from `start` to `end`."""

    def report(stage: str, share: float) -> None:
        if progress:
            progress(": ".join(filter(None, (title, stage))), start + share * (end - start))

    return report
