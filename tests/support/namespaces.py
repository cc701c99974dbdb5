"""Several hosts on one machine, joined by a bridge that has no way out."""

import os
import secrets
import shutil
import subprocess
from contextlib import contextmanager

NO_INBOUND = """
table inet filter {
    chain input {
        type filter hook input priority 0; policy drop;
        iif lo accept
        ct state established accept
        meta l4proto tcp reject with tcp reset
    }
}
"""


def ip(*words):
    subprocess.run(["ip", *words], check=True, capture_output=True)


def can_make_hosts():
    return (
        os.geteuid() == 0
        and all(map(shutil.which, ("ip", "nft", "unshare")))
        and not subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode
    )


@contextmanager
def hosts(addresses, closed):
    """Yields the words that run a command on a host. The `closed` ones accept no connection."""
    prefix, made = f"inpp-{secrets.token_hex(3)}-", []

    def enter(name):
        return ["ip", "netns", "exec", prefix + name]

    try:
        for name in ("switch", *addresses):
            ip("netns", "add", prefix + name)
            made.append(prefix + name)
        ip(
            "-n",
            switch := prefix + "switch",
            "link",
            "add",
            "name",
            "bridge0",
            "up",
            "type",
            "bridge",
        )
        for name, address in addresses.items():
            own = prefix + name
            ip(
                "-n",
                own,
                "link",
                "add",
                "eth0",
                "type",
                "veth",
                "peer",
                "name",
                name,
                "netns",
                switch,
            )
            ip("-n", switch, "link", "set", "dev", name, "master", "bridge0", "up")
            ip("-n", own, "address", "add", f"{address}/24", "dev", "eth0")
            for link in ("eth0", "lo"):
                ip("-n", own, "link", "set", link, "up")
        for name in closed:
            subprocess.run(
                [*enter(name), "nft", "-f", "-"], input=NO_INBOUND, text=True, check=True
            )
        yield enter
    finally:
        for name in made:
            ip("netns", "delete", name)
