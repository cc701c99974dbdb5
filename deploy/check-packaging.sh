#!/usr/bin/env bash
# Install inpp as a user would, and run it outside the checkout: whole, from a wheel and from a git
# URL; and as an owner's light install, from a git URL and from a folder of wheels.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH
export XDG_STATE_HOME=$work/state

pip() { "$1/bin/pip" "$2" --quiet "${@:3}"; }
measure() {
    "${PYTHON:-python3}" -m venv "$1"
    local TIMEFORMAT="== $1: %0R s, of which %0U s of user time"
    time pip "$1" install --no-cache-dir --constraint constraints.txt "$2"
    echo "== $1: $(du -sm "$1" | cut -f1) MiB"
}
await() {
    for _ in $(seq 120); do grep -qs "$1" "$2" && return; sleep 1; done
    cat "$2"
    return 1
}

git clone --quiet "$root" source
cp source/constraints.txt .
measure light ./source/deploy/owner
measure whole ./source
pip whole wheel --no-deps --wheel-dir dist ./source
pip whole wheel --constraint constraints.txt --wheel-dir wheels ./source/deploy/owner
rm -rf source

for package in dist/*.whl "git+file://$root"; do
    echo "== $package"
    pip whole uninstall --yes inpp
    pip whole install --constraint constraints.txt "$package"
    rm -rf demo digits federated
    whole/bin/inpp demo --out demo --seed 0 | tail -n 9
    whole/bin/inpp demo --digits --out digits --seed 0 | tail -n 9
    whole/bin/inpp simulate digits/digits-train.csv --test digits/digits-test.csv --label digit \
        --mode federated --no-noise --labels sets --rounds 5 --no-baselines --seed 0 --out federated
done

echo "== A study of two light owners, of which one was installed without an index"
pip light uninstall --yes inpp
pip light install --constraint constraints.txt "git+file://$root#subdirectory=deploy/owner"
"${PYTHON:-python3}" -m venv offline
pip offline install --no-index --find-links wheels inpp
whole/bin/python - <<'PYTHON'
from sklearn.datasets import make_classification
import pandas as pd

values, outcome = make_classification(3000, 6, random_state=0)
table = pd.DataFrame(values.round(2)).add_prefix("x").assign(outcome=outcome)
table[::2].to_csv("light.csv", index=False)
table[1::2].to_csv("offline.csv", index=False)
PYTHON
printf '[[analysis]]\nname = "primary"\n' > plan.toml
compute() { whole/bin/inpp compute "$@" --home homes/compute; }
light/bin/inpp schema infer light.csv --label outcome --out schema.toml
compute init --schema schema.toml --listen 127.0.0.1:0
whole/bin/inpp compute serve --home homes/compute 2> compute.log &
await Serving compute.log
for owner in light offline; do
    compute invite $owner
    $owner/bin/pip check
    $owner/bin/inpp join $owner.invite --home homes/$owner
    $owner/bin/inpp input serve $owner.csv --one-row-per-person --home homes/$owner 2> $owner.log &
    await Connected $owner.log
done
compute run plan.toml --out results
for owner in light offline; do
    $owner/bin/inpp input approve --yes --home homes/$owner > /dev/null
done
compute run plan.toml --out results
offline/bin/inpp input console --listen 127.0.0.1:0 --home homes/offline > console.log &
await sign-in console.log
curl --silent --fail --location --noproxy '*' --cookie '' "$(cat console.log)" | grep '<title>'
ls results/{report.html,description.json,validation.json}
