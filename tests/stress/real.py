"""The run on real data: every check on every model, at each SIMD level."""

import multiprocessing
import os
import traceback
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from stress import real_data
from stress.real_checks import CHECKS, Choice

# Values of TAUFIT_SIMD. A machine that lacks one repeats a lower level.
SIMD_LEVELS = ["best", "avx2", "none"]
# The fitted values that are kept, to compare between levels.
COMPARED_ROWS = 50


@dataclass
class Report:
    calls: int = 0
    failures: list[str] = field(default_factory=list)
    choices: dict[str, Choice] = field(default_factory=dict)


def check(sets, checks=CHECKS, seed=0):
    """A check depends only on its name, the set and the seed, so one can be repeated alone."""
    warnings.simplefilter("ignore", UserWarning)
    report = Report()
    for name in sets:
        for place, model in enumerate(real_data.models(name, seed)):
            for kind in checks:
                label = f"{name} {kind} [{model.formula}]"
                report.calls += 1
                try:
                    choice = CHECKS[kind](real_data.generator(name, seed, place, kind), model)
                except KeyboardInterrupt:
                    raise
                except BaseException as error:  # a panic is not an Exception
                    where = traceback.extract_tb(error.__traceback__)[-1]
                    line = f"{Path(where.filename).name}:{where.lineno}"
                    report.failures.append(f"{label}: {line} {error!r}")
                    continue
                if choice:
                    fitted = choice.fitted[:COMPARED_ROWS].copy()
                    report.choices[f"{label} {place}"] = replace(choice, fitted=fitted)
    return report


def real(sets, checks, seed):
    """Yield a line for each failure. The core reads its level once, so each gets a new process."""
    sets, first = sets or real_data.names(), None
    for level in SIMD_LEVELS:
        os.environ["TAUFIT_SIMD"] = level
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            report = pool.submit(check, sets, checks or list(CHECKS), seed).result()
        yield from (f"{level}: {failure}" for failure in report.failures)
        first = first or report
        for label in sorted(first.choices.keys() & report.choices.keys()):
            try:
                first.choices[label].assert_same(report.choices[label])
            except AssertionError as error:
                yield f"{level}: {label}: against the best level, {error}"
        print(f"{level}: {report.calls} checks on {len(sets)} data sets", flush=True)
