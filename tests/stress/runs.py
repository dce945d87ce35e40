"""The four runs. Each yields a line for every failure, and prints what it did."""

import gc
import hashlib
import multiprocessing
import resource
import signal
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
from scipy.optimize import Bounds

from stress.features import FEATURES, Sample
from stress.problems import ROUND

MEGABYTE = 2**20
# Seconds of processor time after which a capped call counts as hung.
PATIENCE = 60
# A leak of the smallest Python object in every call is more than this.
BYTES_A_CALL = 16


def problems(count, seed, first=0):
    """Problem i depends only on the seed and i, so one can be repeated alone."""
    kinds = Counter()
    for index in range(first, first + count):
        kind = ROUND[index % len(ROUND)]
        kinds[kind.__name__] += 1
        try:
            kind(np.random.default_rng([seed, index]))
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # a panic is not an Exception
            place = traceback.extract_tb(error.__traceback__)[-1]
            yield f"{index} {kind.__name__}: {Path(place.filename).name}:{place.lineno} {error!r}"
    print(dict(kinds))


def _digest(name, threads, share):
    usual, call = FEATURES[name]
    result = call(Sample(max(200, int(usual * share) // 10 * 10), threads))
    return hashlib.sha256(np.asarray(result).tobytes()).digest()


def concurrency(names, share=0.1):
    """Compare serial calls with those from eight threads at once, and from joblib's processes."""
    expected = {name: _digest(name, 1, share) for name in names}
    jobs = [(name, threads, share) for name in names for threads in (1, 2, 3)]
    with ThreadPoolExecutor(8) as pool:
        found = {"threads": list(pool.map(_digest, *zip(*jobs, strict=True)))}
    found["joblib"] = joblib.Parallel(2)(joblib.delayed(_digest)(*job) for job in jobs)
    for where, digests in found.items():
        for (name, threads, _), digest in zip(jobs, digests, strict=True):
            if digest != expected[name]:
                yield f"{name} on {threads} threads differs when called from {where}"
    print(f"{2 * len(jobs)} concurrent calls")
    yield from _shared_fits()


def _shared_fits():
    """Have eight threads ask one new fit at once for what it computes on first use."""

    def use(fit):
        return fit.dual.tobytes(), fit.residuals.tobytes(), fit.summary().cov.tobytes()

    sample = Sample(20_000)
    for options in ({}, {"absorb": sample.labels % 20}, {"bounds": Bounds(-9, 9)}):
        expected, fit = use(sample.fit(**options)), sample.fit(**options)
        with ThreadPoolExecutor(8) as pool:
            if any(found != expected for found in pool.map(use, [fit] * 8)):
                yield f"a {type(fit).__name__} differs when threads share it"


def _memory():
    """Return this process's address space and resident memory, in bytes."""
    pages = Path("/proc/self/statm").read_text().split()[:2]
    return [int(count) * resource.getpagesize() for count in pages]


def repetition(names, count):
    """Call the features in turn, and measure resident memory after a warm-up of a fifth as many."""
    sample, calls = Sample(40), [FEATURES[name][1] for name in names]

    def resident_after(count):
        for index in range(count):
            calls[index % len(calls)](sample)
        gc.collect()
        return _memory()[1]

    before = resident_after(count // 5)
    growth = resident_after(count) - before
    print(f"{count} calls: resident memory grew by {growth / 1024:.0f} kB")
    if growth > max(BYTES_A_CALL * count, MEGABYTE):
        yield f"memory grew by {growth / count:.0f} bytes a call"


_REFUSED = 77


def _call_capped(call, sample, room):
    resource.setrlimit(resource.RLIMIT_AS, (_memory()[0] + room * MEGABYTE,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (PATIENCE, PATIENCE + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        call(sample)
    except MemoryError:
        raise SystemExit(_REFUSED) from None


def capped(names, tied, factor=10):
    """Give each call, in a child, more and more room beyond its data, until it finishes."""
    for module in ("sklearn.ensemble", "formulaic", "scipy.stats", "pandas"):
        __import__(module)
    sample = Sample(1)
    for name in sorted(names, key=lambda name: FEATURES[name][0]):
        usual, call = FEATURES[name]
        sample = sample if sample.n == factor * usual else Sample(factor * usual, tied=tied)
        for room in (int(16 * 1.5**step) for step in range(15)):
            child = multiprocessing.get_context("fork").Process(
                target=_call_capped, args=(call, sample, room)
            )
            child.start()
            child.join(10 * PATIENCE)
            child.kill()
            child.join()
            if child.exitcode == 0:
                print(f"{name}: {sample.n:,} rows finish in {room} MB", flush=True)
                break
            if child.exitcode != _REFUSED:
                cause = signal.Signals(-child.exitcode).name if child.exitcode < 0 else "an error"
                yield f"{name} with {room} MB ended by {cause}"
                if cause != "SIGABRT":
                    break
