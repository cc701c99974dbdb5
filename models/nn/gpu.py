"""Whether a GPU can be used, which only running something on it shows.

torch also reports as available a card that its build has no kernels for.
"""

import json
import subprocess
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

from inpp.storage.errors import InputError

_SECONDS = 300  # a card that is newer than the build has its kernels compiled first
_DRIVER, _UVM = Path("/proc/driver/nvidia"), Path("/dev/nvidia-uvm")
_LOAD_UVM = "Load it as root with `nvidia-modprobe -u -c0`, as inpp-compute.service does"
_OTHER_BUILD = "Install a CUDA build of torch that fits this card and its driver"
_FIXES = {
    "too old": "Update the NVIDIA driver, or install a build of torch for an older CUDA",
    "no kernel image": "Install a build of torch that supports this card's compute capability",
    "out of memory": "Stop what else uses the card, which `nvidia-smi` lists",
    "alloc_failed": "Stop what else uses the card, which `nvidia-smi` lists",
    "busy": "Stop what else uses the card, which `nvidia-smi` lists",
}


class Gpu(NamedTuple):
    """The `name` of one that works, or the `fault` of one that does not, or neither if none."""

    name: str = ""
    fault: str = ""
    fix: str = "Install a driver and a CUDA build of torch"

    def require(self, where: str) -> None:
        if not self.name:
            cause = f"the GPU {where} cannot be used: {self.fault}"
            raise InputError(
                "The device cuda was asked for, but "
                f"{cause if self.fault else f'torch finds no GPU {where}'}. "
                f"{self.fix}, or use --device cpu or auto."
            )


def try_gpu() -> Gpu:
    """Run two small kernels, one of cuBLAS and one of torch's own."""
    import torch

    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            if not torch.cuda.is_available():  # which only warns of a driver that fails
                return _faulty(str(said[0].message)) if said else Gpu()
            ones = torch.ones(8, 8, device="cuda")
            if (ones @ ones).sum().item() != 8**3:
                return _faulty("it computed a wrong sum")
            return Gpu(torch.cuda.get_device_name())
        except Exception as error:  # torch raises several kinds, and no data is involved
            return _faulty(str(error) or type(error).__name__)


def try_gpu_in_child() -> Gpu:
    """Try it in a child, for a process that must not load torch or hold the card's memory."""
    command = [sys.executable, "-P", "-m", __name__]
    try:
        done = subprocess.run(command, capture_output=True, check=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        return _faulty(f"trying it took over {_SECONDS} seconds")
    except subprocess.CalledProcessError as error:
        last = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        return _faulty(f"trying it ended with code {error.returncode} ({last or 'no message'})")
    return Gpu(*json.loads(done.stdout.splitlines()[-1]))


def _faulty(message: str) -> Gpu:
    fault = message.strip().partition("\n")[0].partition(". ")[0].removesuffix(".")
    if fix := next((fix for sign, fix in _FIXES.items() if sign in fault.lower()), None):
        return Gpu("", fault, fix)
    if _DRIVER.exists() and not _UVM.exists():
        return Gpu("", f"the driver's module nvidia_uvm is not loaded ({fault})", _LOAD_UVM)
    return Gpu("", fault, _OTHER_BUILD)


if __name__ == "__main__":
    print(json.dumps(try_gpu()))
