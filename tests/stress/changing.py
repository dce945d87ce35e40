"""Every feature, while another thread writes bad values into its arrays and takes them out again.

The outcome must be a result, a ValueError or a SolverError.
"""

import inspect
import multiprocessing
import resource
import sys
import threading
import time
import traceback
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import taufit as tf
from stress.features import FEATURES, Sample

BAD_VALUES = {
    "f": [np.nan, np.nan, np.inf, -np.inf, -1.0, 0.0, 1e300],
    "i": [-1, 0, 2**31 - 1, -(2**31)],
    "b": [False, True],
}
# Seconds of processor time after which a feature's calls count as hung, and as many for each call.
PATIENCE, PATIENCE_A_CALL = 20, 0.5


class Exposed(Sample):
    """A sample that lists the arrays of the current call. Every other call is given weights."""

    def __init__(self, n, threads):
        super().__init__(n, threads)
        self.weights, self.weighted = 1.0 + np.arange(n) % 3, False
        self.arrays = []

    def start(self):
        self.weighted = not self.weighted
        self.arrays = [self.X, self.y]

    def expose(self, value):
        if sp.issparse(value) and value.format == "coo":
            self.arrays += [value.data, value.row, value.col]
        elif sp.issparse(value):
            self.arrays += [value.data, value.indices, value.indptr]
        elif isinstance(value, dict | list):
            for part in value.values() if isinstance(value, dict) else value:
                self.expose(part)
        elif isinstance(value, np.ndarray) and value.dtype.kind in BAD_VALUES:
            self.arrays.append(value)
        return value

    def on(self, function, *arguments, **options):
        one_response = any(np.shape(argument) == (self.n,) for argument in arguments)
        if self.weighted and one_response and "weights" in inspect.signature(function).parameters:
            options.setdefault("weights", self.weights)
        self.expose([*arguments, options])
        return super().on(function, *arguments, **options)


def _two_way(s):
    return s.fit(absorb=[s.labels, np.arange(s.n) % 7])


def _by_group(s):
    return s.fit(0.5, tf.quantile_regression_many, groups=s.labels)


def _sparse(s, form="csr", **options):
    X = sp.csr_array(np.c_[s.X * (s.X > 1.3), np.eye(8)[np.arange(s.n) % 8, 1:]]).asformat(form)
    return s.on(tf.quantile_regression, X, s.y, **options), X


def _sparse_prediction(s):
    fit, X = _sparse(s)
    return fit.predict(X), fit.residuals


# The arguments that index or label rows, wherever `FEATURES` does not hand them to `Sample.on`.
CALLS = {name: call for name, (_, call) in FEATURES.items()} | {
    "clusters": lambda s: s.fit().summary(se="ker", cluster=s.expose(s.labels)),
    "cluster draws": lambda s: s.fit().bootstrap(4, cluster=s.expose(s.labels), seed=0),
    "two-way effects": lambda s: _two_way(s).summary(cluster=s.labels),
    "effects' draws": lambda s: _two_way(s).bootstrap(2, cluster=s.labels, seed=0),
    "effects' predictions": lambda s: s.fit(absorb=s.labels).predict(s.X, absorb=s.labels),
    "groups' predictions": lambda s: _by_group(s).predict(s.X, groups=s.labels),
    "sparse predictions": _sparse_prediction,
    "sparse lasso": lambda s: _sparse(s, l1=0.01),
    "sparse columns": lambda s: _sparse(s, "csc"),
    "sparse triplets": lambda s: _sparse(s, "coo"),
    "one quantile": lambda s: tf.quantile(s.y, 0.3),
    "weighted quantile": lambda s: tf.quantile(s.y, 0.3, weights=s.expose(s.weights)),
    "sorted quantile": lambda s: s.isotonic(s.x, loss="quantile", tau=0.3),
    "sorted max": lambda s: s.isotonic(s.x, loss="max"),
    "sorted unimodal": lambda s: s.on(tf.unimodal_regression, s.y, s.x),
    "isotonic in order": lambda s: s.isotonic(),
    "isotonic rows": lambda s: s.on(tf.isotonic_regression, s.X.T),
    "weighted curve": lambda s: s.on(tf.isotonic_curve, s.x, s.y)(s.x),
    "centered curve": lambda s: s.on(tf.isotonic_curve, s.x, s.y, centered=True),
}

_SLOW = [name for name in CALLS if "effects" in name or "sparse" in name]


def _rows(name):
    """Enough rows for the methods that large inputs take, where those are quick."""
    usual = FEATURES[name][0] if name in FEATURES else 100_000 if name in _SLOW else 1_000_000
    return min(max(usual // 20, 300), 40_000)


def _spoil(sample, seconds, rng):
    """Keep each bad value, and then the good ones, for a random part of a call of this length."""
    while True:
        array = sample.arrays[rng.integers(len(sample.arrays))]
        spoiled = array[:: rng.choice([1, 5, 1001])]
        original = spoiled.copy()
        spoiled[...] = rng.choice(BAD_VALUES[array.dtype.kind])
        time.sleep(seconds * rng.random() ** 3)
        spoiled[...] = original
        time.sleep(seconds * rng.random() ** 2)


def _call_while_changing(name, count, seed, report):
    patience = int(PATIENCE + PATIENCE_A_CALL * count)
    resource.setrlimit(resource.RLIMIT_CPU, (patience, patience + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.simplefilter("ignore")
    sys.setswitchinterval(1e-4)
    sample, call = Exposed(_rows(name), threads=1 + seed % 2), CALLS[name]
    durations = []
    for _ in range(2):
        sample.start()
        started = time.perf_counter()
        call(sample)
        durations.append(time.perf_counter() - started)
    spoiling = sample, min(durations), np.random.default_rng(seed)
    threading.Thread(target=_spoil, args=spoiling, daemon=True).start()
    try:
        for _ in range(count):
            sample.start()
            with suppress(ValueError, tf.SolverError):
                call(sample)
    except BaseException as error:  # a panic is not an Exception
        place = traceback.extract_tb(error.__traceback__)[-1]
        report.send(f"{Path(place.filename).name}:{place.lineno} {error!r}")


def changing(names, count, seed=0):
    """Make ``count`` calls of each feature, in a child, so that an abort or a hang is reported."""
    for module in ("sklearn.ensemble", "formulaic", "scipy.stats", "pandas"):
        __import__(module)
    for name in tf.__all__:
        getattr(tf, name)
    context = multiprocessing.get_context("fork")
    for name in names:
        failures, report = context.Pipe(duplex=False)
        child = context.Process(target=_call_while_changing, args=(name, count, seed, report))
        child.start()
        child.join()
        if failures.poll():
            yield f"{name}: {failures.recv()}"
        elif child.exitcode:
            yield f"{name} ended with the code {child.exitcode}"
    print(f"{count * len(names)} calls")
