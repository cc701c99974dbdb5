#!/usr/bin/env bash
# Run the tests with the lowest version of each dependency that pyproject.toml allows.
#
#   deploy/check-floors.sh [--keep-torch] [PYTEST ARGUMENTS]
#
# Run `make install` first: uv and the test tools come from .venv. With --keep-torch so does torch,
# which saves a download of some gigabytes.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/${VENV:-.venv}/bin
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

touch "$work/overrides.txt"
if [ "${1:-}" = --keep-torch ]; then
    echo 'torch; sys_platform == "never"' > "$work/overrides.txt"
    shift
fi
mkdir "$work/source"
git ls-files -z | tar --null --files-from - -cf - | tar -xf - -C "$work/source"
"$tools/uv" venv --quiet --python "$tools/python" "$work/venv"
"$tools/uv" pip install --python "$work/venv" --resolution lowest-direct --only-binary :all: \
    --overrides "$work/overrides.txt" --requirements pyproject.toml
"$tools/uv" pip install --quiet --python "$work/venv" --no-deps "$work/source"

# Last on the path, so it provides only what the floors lack.
site=$("$work/venv/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
"$tools/python" -c 'import pytest; print(pytest.__path__[0] + "/..")' > "$site/tools.pth"
"$work/venv/bin/python" -P -m pytest "$@"
