"""`inpp input console`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from inpp.cli.logs import start_log
from inpp.cli.options import DEFAULT_HOME, Home, Json
from inpp.cli.output import warn


def console(
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Any host but loopback needs --certificate.")
    ] = "127.0.0.1:8377",
    by: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="Whom the link signs in. [default: your login]"),
    ] = None,
    hours: Annotated[
        float, typer.Option(min=0, max=720, help="How long the link lasts, and then the sign-in.")
    ] = 8,
    url: Annotated[
        str | None,
        typer.Option(metavar="https://HOST", help="What stewards open, if behind a proxy."),
    ] = None,
    certificate: Annotated[
        Path | None, typer.Option(metavar="PEM", help="Serve HTTPS with this certificate.")
    ] = None,
    key: Annotated[Path | None, typer.Option(metavar="PEM", help="The certificate's key.")] = None,
    no_link: Annotated[
        bool, typer.Option("--no-link", help="Print no link, as a service should not.")
    ] = False,
    no_daemon: Annotated[
        bool, typer.Option("--no-daemon", help="Never start the daemon, since a service does.")
    ] = False,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Set up, review and approve in a browser.

    It prints a link that signs one person in, once. While it serves, run it again for another link.
    Unless a daemon holds the home, it runs one for as long as it runs itself.
    """
    from inpp.console import server
    from inpp.console.access import Link, Links
    from inpp.console.daemon import Daemon
    from inpp.console.site import Site
    from inpp.parties.input.steward.steward import Steward, this_user
    from inpp.parties.lifetime import until_stopped
    from inpp.protocol.address import Address
    from inpp.study.destinations.home_files import is_home
    from inpp.study.ownership import check_files

    address = Address.parse(listen)
    site = Site.of(*address, url, certificate, key, is_loopback=address.is_loopback)
    link = Link.of(this_user() if by is None else by, hours)
    check_files(home)
    if is_home(home):
        Steward.of_each(home)  # which refuses another role's

    def announce(origin: str) -> None:
        opened = origin if no_link else f"{origin}/sign-in?token={Links(home).issue(link)}"
        if not no_link:
            warn(f"This link signs {link.name} in, once, within {hours:g} hours:")
        print(json.dumps({"url": opened}) if as_json else opened, flush=True)

    start_log()
    with until_stopped():
        server.serve(home, site, Daemon(home, may_start=not no_daemon), announce)
