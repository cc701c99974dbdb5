#!/usr/bin/env bash
# Install inpp as a user would, from a wheel and from a git URL, and run it outside the checkout.
# The second install reuses the first one's dependencies.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH

"${PYTHON:-python3}" -m venv venv
pip() { venv/bin/pip "$1" --quiet "${@:2}"; }
git clone --quiet "$root" source
pip wheel --no-deps --wheel-dir dist ./source
cp source/constraints.txt .
rm -rf source

for package in dist/*.whl "git+file://$root"; do
    echo "== $package"
    pip install --constraint constraints.txt "$package"
    rm -rf demo digits federated
    venv/bin/inpp demo --out demo --seed 0 | tail -n 9
    venv/bin/inpp demo --digits --out digits --seed 0 | tail -n 9
    venv/bin/inpp simulate digits/digits-train.csv --test digits/digits-test.csv --label digit \
        --mode federated --no-noise --labels sets --rounds 5 --no-baselines --seed 0 --out federated
    pip uninstall --yes inpp
done
