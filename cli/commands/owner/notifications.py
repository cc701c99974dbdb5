"""`inpp input notify-test`."""

from inpp.cli.options import DEFAULT_HOME, Home, Json
from inpp.cli.output import report


def notify_test(home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """Send the steward a test message.

    It goes to each address, and to the command, that notifications.toml in the home names.
    """
    from inpp.parties.input.notifications.delivery import send_test
    from inpp.study.ownership import check_files

    check_files(home)
    told = send_test(home)
    report(as_json, {"told": told}, *(f"Told {name}." for name in told))
