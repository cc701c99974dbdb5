"""`inpp input status`."""

from inpp.cli.options import DEFAULT_HOME, Home, Json
from inpp.cli.output import report


def status(home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """Show what has left, what waits, and what to run next.

    It also says which rows are held back and why, and what is left of the budget. It reads only
    this home and your table, so it works offline, with or without the daemon.
    """
    from inpp.home.owner import OwnerHome
    from inpp.parties.input.steward.overview import survey
    from inpp.reports.owner import describe_overview, overview_fields

    found = survey(OwnerHome(home))
    report(as_json, overview_fields(found, home), *describe_overview(found, home))
