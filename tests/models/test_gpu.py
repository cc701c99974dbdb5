"""A GPU that torch sees but cannot use. The messages are those of torch and CUDA."""

import subprocess
import warnings

import pytest
import torch

from inpp.cli.checks import machine
from inpp.models.nn import gpu
from inpp.models.nn.devices import resolve_device
from inpp.storage.errors import InputError

OLD_CARD = (
    "CUDA error: no kernel image is available for execution on the device\n"
    "CUDA kernel errors might be asynchronously reported at some other API call"
)
OLD_DRIVER = (
    "CUDA initialization: The NVIDIA driver on your system is too old (found version 11040). "
    "Please update your GPU driver by downloading and installing a new version"
)
NO_UVM = (
    "CUDA initialization: CUDA unknown error - this may be due to an incorrectly set up "
    "environment, e.g. changing env variable CUDA_VISIBLE_DEVICES after program start."
)


@pytest.fixture(autouse=True)
def in_this_process(monkeypatch):
    monkeypatch.setattr(machine, "try_gpu_in_child", gpu.try_gpu)


@pytest.mark.parametrize(
    ("seen", "message", "said"),
    [
        (True, OLD_CARD, "no kernel image .* device. .*compute capability"),
        (True, "CUDA error: out of memory", "Stop what else uses the card"),
        (False, OLD_DRIVER, r"too old \(found version 11040\). .*Update the NVIDIA driver"),
        (False, NO_UVM, "nvidia_uvm is not loaded.*nvidia-modprobe"),
    ],
    ids=["old card", "full card", "old driver", "no nvidia_uvm"],
)
def test_auto_passes_it_over_cuda_is_refused_and_doctor_says_why(
    seen, message, said, monkeypatch, tmp_path, caplog
):
    def is_available():
        if not seen:
            warnings.warn(message, stacklevel=1)
        return seen

    def ones(*_, device):
        raise RuntimeError(message)

    monkeypatch.setattr(torch.cuda, "is_available", is_available)
    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(gpu, "_DRIVER", tmp_path)
    monkeypatch.setattr(gpu, "_UVM", tmp_path / "nvidia-uvm")

    assert resolve_device("auto").type == "cpu"
    assert "Training on the CPU" in caplog.text
    with pytest.raises(InputError, match=said) as refusal:
        resolve_device("cuda")
    found = machine.gpu("auto")
    assert found.verdict == "warning"
    assert found.fix.removesuffix(".") in str(refusal.value)
    assert [machine.gpu(device).verdict for device in ("cuda", "cpu")] == ["problem", "ok"]


def test_a_card_that_computes_is_taken(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "Tesla T4")
    monkeypatch.setattr(torch, "ones", lambda *shape, device: torch.full(shape, 1.0))
    assert resolve_device("auto").type == "cuda"
    assert machine.gpu("cuda")[::2] == ("ok", "A small kernel ran on the Tesla T4.")


def test_a_driver_that_kills_the_child_is_a_fault(monkeypatch):
    run = subprocess.run
    monkeypatch.setattr(subprocess, "run", lambda _, **how: run(["sh", "-c", "kill -9 $$"], **how))
    assert "ended with code -9" in gpu.try_gpu_in_child().fault
