"""How long Ctrl-C would have to wait, at the worst moment of a large call of every feature."""

import signal
import time
from pathlib import Path

import numpy as np

import taufit as tf
from stress.features import FEATURES, Sample
from support import noisy_plane

# Seconds of processor time within which a call must answer a signal.
LONGEST_PAUSE = 2.0


class _EnoughError(BaseException):
    pass


def longest_pause(call, patience):
    """Return the most processor time between two runs of a signal's handler, and where it ended.

    A signal is always waiting, so one call tries every moment. It is stopped after ``patience``.
    """
    started = last = time.process_time()
    longest, stopped = (0.0, ""), False

    def note(place):
        nonlocal last, longest
        now = time.process_time()
        longest, last = max(longest, (now - last, place)), now

    def handle(_, frame):
        nonlocal stopped
        note(f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}")
        if last - started > patience and not stopped:
            stopped = True
            raise _EnoughError

    previous = signal.signal(signal.SIGPROF, handle)
    signal.setitimer(signal.ITIMER_PROF, 0.01, 0.01)
    try:
        call()
    except _EnoughError:
        pass
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, previous)
    note("the end")
    return longest


def _workers_and_firms(scale):
    rng, rows = np.random.default_rng(0), int(1_000_000 * scale)
    labels = [rng.integers(rows // 10, size=rows), rng.integers(rows // 100, size=rows)]
    X, y = noisy_plane(rows, 2)
    return lambda: tf.quantile_regression(X, y, absorb=labels, threads=1)


def _wide(scale, **options):
    columns = int(4000 * scale)
    X, y = noisy_plane(2 * columns, columns)
    return lambda: tf.quantile_regression(X, y, threads=1, **options).summary(se="ker")


def _equal_slopes(scale, **options):
    X, y = noisy_plane(20_000, int(40 * scale))
    fit = tf.quantile_regression(X, y, np.linspace(0.2, 0.8, 99), threads=1)
    return lambda: fit.summary(se="ker", **options).equal_slopes_test()


def _long(name):
    def prepare(scale):
        usual, call = FEATURES[name]
        sample = Sample(int(usual * scale) * 10)
        return lambda: call(sample)

    return prepare


# Each takes a factor on its size, and returns the call.
LARGE = {name: _long(name) for name in FEATURES} | {
    "workers and firms": _workers_and_firms,
    "wide": _wide,
    "wide fn": lambda scale: _wide(scale, method="fn"),
    "equal slopes": _equal_slopes,
    "clustered slopes": lambda scale: _equal_slopes(scale, cluster=np.arange(20_000) // 2),
}


def pauses(names, scale=1.0, patience=30):
    for name in names:
        pause, place = longest_pause(LARGE[name](scale), patience)
        print(f"{name}: {pause:.2f} s, up to {place}", flush=True)
        if pause > LONGEST_PAUSE:
            yield f"{name} would keep Ctrl-C waiting for {pause:.1f} s, up to {place}"
