"""Find or install R, and time a call inside it."""

import functools
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .. import ROOT
from ..problem import Problem
from ..timing import MAX_SECONDS, MIN_CALLS, MIN_SECONDS, TIMEOUT_SECONDS, NoResultError, Timing

_PREFIX = ROOT / ".venv-r"
_TIMER = Path(__file__).with_name("timer.R")
_ADVICE = (
    "R is missing: set RSCRIPT to an Rscript that has quantreg, conquer and qgam, or put "
    "micromamba, mamba or conda on the PATH and they will be installed from conda-forge"
)


def in_r(
    package: str, call: str, intercept_column: bool = True, setup: str = "NULL"
) -> Callable[[Problem], Timing]:
    """Make ``Side.time`` from an R expression in ``X``, ``y`` and ``tau``; y may be a matrix.

    ``setup`` runs once beforehand, outside the time.
    """

    def time(problem: Problem) -> Timing:
        X = problem.design("F") if intercept_column else np.asfortranarray(problem.X)
        with tempfile.TemporaryDirectory() as folder:
            with Path(folder, "input").open("wb") as file:
                X.T.tofile(file)
                problem.y.T.tofile(file)
            numbers = (*X.shape, problem.tau, MIN_CALLS, MIN_SECONDS, MAX_SECONDS)
            _run(str(_TIMER), folder, package, call, setup, *map(str, numbers))
            output = np.fromfile(Path(folder, "output"))
        return Timing(float(output[0]), output[1:])

    return time


def versions(*packages: str) -> list[str]:
    """Return the name and version of R and of each package."""
    script = (
        'writeLines(paste("R", getRversion()));'
        "for (name in commandArgs(TRUE)) writeLines(paste(name, packageVersion(name)))"
    )
    return _run("-e", script, *packages).splitlines()


def _run(*arguments: str) -> str:
    rscript = _rscript()
    if rscript is None:
        raise NoResultError(_ADVICE)
    try:
        done = subprocess.run(
            [rscript, "--vanilla", *arguments],
            capture_output=True,
            text=True,
            timeout=TIMEOUT_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise NoResultError(f"no answer in {TIMEOUT_SECONDS:.0f} s") from None
    except OSError as error:
        raise NoResultError(f"cannot run Rscript: {error}") from error
    if done.returncode:
        raise NoResultError(" ".join(done.stderr.split()) or "crashed")
    return done.stdout


@functools.cache
def _rscript() -> str | None:
    if named := os.environ.get("RSCRIPT"):
        return named
    rscript = _PREFIX / "bin" / "Rscript"
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if installer and not rscript.exists():
        print(f"Installing R, quantreg, conquer and qgam into {_PREFIX}", file=sys.stderr)
        command = [installer, "create", "--yes", "--quiet", "--prefix", str(_PREFIX)]
        command += ["--override-channels", "--channel", "conda-forge"]
        command += ["r-quantreg", "r-conquer", "r-qgam"]
        subprocess.run(command, stdout=sys.stderr, check=False)
    return str(rscript) if rscript.exists() else None
