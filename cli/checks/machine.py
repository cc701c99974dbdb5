"""Checks of this machine: the home's permissions, the disk and the GPU."""

import shlex
import shutil
from pathlib import Path

from inpp.cli.checks.check import Check
from inpp.models.nn.gpu import try_gpu_in_child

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
    if device == "cpu":
        return Check("ok", "GPU", "The device is set to cpu, so none is used.")
    tried = try_gpu_in_child()
    if tried.name:
        return Check("ok", "GPU", f"A small kernel ran on the {tried.name}.")
    found = f"The GPU cannot be used: {tried.fault}." if tried.fault else "torch finds no GPU."
    if device == "cuda":
        fix = f'{tried.fix}, or set device = "auto" in compute.toml.'
        return Check("problem", "GPU", f"The device is set to cuda. {found}", fix)
    if tried.fault:
        return Check("warning", "GPU", f"{found} Networks train on the CPU.", f"{tried.fix}.")
    if shutil.which("nvidia-smi"):
        fix = "Install a CUDA build of torch that fits the driver."
        return Check("warning", "GPU", f"There is an NVIDIA driver, but {found}", fix)
    return Check("ok", "GPU", "There is none, so networks train on the CPU.")
