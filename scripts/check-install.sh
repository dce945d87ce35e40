#!/usr/bin/env bash
# Proves that a wheel, an sdist and a git URL of this repository each install and run elsewhere.
# The git URL installs the last commit. Usage: check-install.sh DIRECTORY_WITH_PYTHON_AND_MATURIN
set -euo pipefail

tools=$(cd "$1" && pwd)
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)

# The three builds share their compiled dependencies with the checkout. Cargo judges by file times,
# so it would take the last commit's crates for the checkout's unless these are touched afterwards.
trap 'rm -rf "$scratch"; find "$root/src" -name lib.rs -exec touch {} +' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
unset PYTHONPATH PYO3_PYTHON

cd "$root"
"$tools/maturin" sdist --out "$scratch/dist"
"$tools/maturin" build --release --locked --interpreter "$tools/python" --out "$scratch/dist"

cd "$scratch"
"$tools/python" -m venv venv
for source in dist/*.whl dist/*.tar.gz "git+file://$root"; do
    venv/bin/python -m pip install --quiet --disable-pip-version-check "$source"
    venv/bin/python - <<'PYTHON'
import sys
from pathlib import Path

import taufit as tf

package = Path(tf.__file__).parent
assert package.is_relative_to(sys.prefix), package
assert (package / "py.typed").exists() and (package / "_core.pyi").exists()
engel = tf.datasets.load_engel()
fit = tf.quantile_regression(engel.data, engel.target)
assert abs(fit.dual @ engel.target - fit.loss) < 1e-9 * fit.loss
assert tf.QuantileRegressor().fit(engel.data, engel.target).intercept_ == fit.coef[0]
PYTHON
    venv/bin/python -m pip uninstall --quiet --yes taufit
    echo "installed and ran: $source"
done
