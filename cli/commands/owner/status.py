"""`inpp input status`."""

from inpp.cli.commands.owner.options import StudyName
from inpp.cli.options import DEFAULT_HOME, Home, Json
from inpp.cli.output import report


def status(study: StudyName = None, home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """Show what was sent, what waits, and what to run next.

    It also says which rows are held back and why, and what is left of the budget. It reads only
    this home and your table, so it works offline, with or without the daemon.
    """
    from inpp.parties.input.steward.overview import survey
    from inpp.parties.input.steward.steward import Steward
    from inpp.reports.owner import describe_overview, overview_fields

    found = [(survey(each.home), each.home) for each in Steward.of_each(home, study)]
    fields = [overview_fields(*each) for each in found]
    lines = [line for each in found for line in (*describe_overview(*each), "")]
    report(as_json, fields[0] | {"studies": fields} if len(fields) > 1 else fields[0], *lines)
