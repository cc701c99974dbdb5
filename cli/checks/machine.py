"""Checks of this machine: the home's permissions, the disk and the GPU."""

import shlex
import shutil
from pathlib import Path

from inpp.cli.checks.check import Check
from inpp.parties.computation.jobs.queue import has_gpu

_GIGABYTE = 10**9


def privacy(home: Path) -> Check:
    secrets = [home, *home.rglob("*.key"), *home.glob("membership.toml")]
    if exposed := [path for path in secrets if path.stat().st_mode & 0o077]:
        fix = f"chmod -R go= {shlex.quote(str(home))}"
        return Check("problem", "permissions", f"Other users may open {exposed[0]}.", fix)
    return Check("ok", "permissions", "The home and its keys are private.")


def disk(home: Path) -> Check:
    free = shutil.disk_usage(home).free / _GIGABYTE
    if free >= 2:
        return Check("ok", "disk", f"{free:,.0f} GB are free.")
    fix = "Free some space, or move the home to a larger disk."
    return Check(
        "problem" if free < 0.1 else "warning", "disk", f"Only {free:.2f} GB are free.", fix
    )


def gpu(device: str) -> Check:
    if has_gpu():
        return Check("ok", "GPU", "torch finds a GPU.")
    fix = "Install a CUDA build of torch that fits the driver"
    if device == "cuda":
        found = "The device is set to cuda, and torch finds no GPU."
        return Check("problem", "GPU", found, f'{fix}, or set device = "auto" in compute.toml.')
    if shutil.which("nvidia-smi"):
        return Check(
            "warning", "GPU", "There is an NVIDIA driver, but torch finds no GPU.", f"{fix}."
        )
    return Check("ok", "GPU", "There is none, so networks train on the CPU.")
