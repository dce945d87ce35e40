#!/usr/bin/env bash
# Proves that a wheel, an sdist, a git URL of this repository and each extra install into a clean
# environment elsewhere, and work there. The git URL installs the last commit.
# Usage: check-install.sh DIRECTORY_WITH_PYTHON_AND_MATURIN
set -euo pipefail

tools=$(cd "$1" && pwd)
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)

# The three builds share their compiled dependencies with the checkout. Cargo judges by file times,
# so it would take the last commit's crates for the checkout's unless these are touched afterwards.
trap 'rm -rf "$scratch"; find "$root/src" -name lib.rs -exec touch {} +' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}
unset PYTHONPATH PYO3_PYTHON PYTHONDONTWRITEBYTECODE

# Usage: check SOURCE [EXTRA]
check() {
    local requirement=$1${2:+[$2]}
    "$tools/python" -m venv --clear --without-pip venv
    "$tools/python" -m pip --python venv install --quiet --no-compile "$requirement"
    venv/bin/python "$root/scripts/check_installed.py" "${@:2}"
    echo "installed and ran: $requirement"
}

cd "$root"
"$tools/maturin" sdist --out "$scratch/dist"
"$tools/maturin" build --release --locked --interpreter "$tools/python" --out "$scratch/dist"
extras=$("$tools/python" -c '
import pathlib, tomllib
print(*tomllib.loads(pathlib.Path("pyproject.toml").read_text())["project"]["optional-dependencies"])')

cd "$scratch"
check dist/*-abi3-*.whl
for extra in $extras; do
    check dist/*-abi3-*.whl "$extra"
done
check dist/*.tar.gz
check "git+file://$root"
