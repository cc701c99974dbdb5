#!/usr/bin/env bash
# Run the CUDA tests, then time the search and fine-tuning on this machine's GPU and on its CPU.
#
#   deploy/check-gpu.sh [--cpu-only] [--searched BOXES] [--boxes BOXES]
#
# Run `make install` first, with a CUDA build of torch. It needs no network and no data. With
# --cpu-only it runs what needs no card: the tests of where tensors lie, and the CPU's times.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${VENV:-.venv}/bin/python

# Without a card the CUDA tests would be skipped, which must not pass for success.
if [[ " $* " != *" --cpu-only "* ]]; then
    "$python" - <<'END'
import sys
from inpp.models.nn.gpu import try_gpu

gpu = try_gpu()
if not gpu.name:
    sys.exit(f"No GPU can be used: {gpu.fault or 'torch finds none'}. {gpu.fix}.")
END
fi
"$python" -P -m pytest -q -rs -k "gpu or device" tests/models
"$python" -m benchmarks.intervals.gpu "$@"
