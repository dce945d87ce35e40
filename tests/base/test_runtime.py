"""Threads, fork, Ctrl-C, the GIL, memory and vector widths."""

import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from numpy.testing import assert_array_equal

import taufit as tf
from support import assert_ctrl_c_stops, assert_same_bits, noisy_plane, run_python, tied_counts
from taufit import _core

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's process statistics")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and signals")


@pytest.mark.parametrize("make", [noisy_plane, tied_counts])
@pytest.mark.parametrize(("method", "n"), [("br", 30_011), ("fn", 100_003), ("pfn", 300_007)])
def test_any_thread_count_gives_the_same_bits(method, n, make):
    X, y = make(n, 6)
    options = {"weights": 1 + np.arange(n) % 3 / 7, "method": method}
    one = tf.quantile_regression(X, y, [0.3, 0.8], threads=1, **options)
    for threads in (2, 3, 8, None):
        fit = tf.quantile_regression(X, y, [0.3, 0.8], threads=threads, **options)
        assert_same_bits(fit, one)
        assert_array_equal(fit.pivots, one.pivots)
        assert_array_equal(fit.predict(X), one.predict(X))


def test_a_fit_goes_on_alone_if_threads_cannot_start():
    code = """
        import taufit as tf
        from support import noisy_plane
        print(tf.quantile_regression(*noisy_plane(200_000, 4), threads=2).coef.tolist())
    """
    expected = tf.quantile_regression(*noisy_plane(200_000, 4), threads=1).coef.tolist()
    # No system has room for a stack of this size.
    assert run_python(code, RUST_MIN_STACK=str(2**60)) == str(expected)


def test_an_absurd_thread_count_is_only_an_upper_limit():
    code = """
        import taufit as tf
        from support import assert_same_bits, noisy_plane
        X, y = noisy_plane(300_000, 4)
        assert_same_bits(tf.quantile_regression(X, y, threads=10**6), tf.quantile_regression(X, y))
        print("same")
    """
    assert run_python(code) == "same"


@linux_only
@pytest.mark.parametrize(
    ("threads", "environment"),
    [
        (1, {"RAYON_NUM_THREADS": "4"}),
        (None, {"RAYON_NUM_THREADS": "1", "OMP_NUM_THREADS": "4"}),
        (None, {"RAYON_NUM_THREADS": "", "OMP_NUM_THREADS": "1"}),
    ],
)
def test_a_limit_of_one_thread_is_honoured(threads, environment):
    code = f"""
        import os
        import taufit as tf
        from support import noisy_plane
        X, y = noisy_plane(500_000, 4)
        counts = [len(os.listdir("/proc/self/task"))]
        for threads in ({threads}, 3):
            tf.quantile_regression(X, y, threads=threads)
            counts.append(len(os.listdir("/proc/self/task")))
        print(*counts)
    """
    before, limited, free = map(int, run_python(code, **environment).split())
    assert limited <= before + 1
    assert free > limited


@linux_only
@pytest.mark.parametrize("threads", [None, 3])
def test_threadpoolctl_limits_the_threads_until_its_block_ends(threads):
    code = f"""
        import os
        import threadpoolctl
        import taufit as tf
        from support import noisy_plane
        X, y = noisy_plane(500_000, 4)
        def added():
            before = len(os.listdir("/proc/self/task"))
            tf.quantile_regression(X, y, threads={threads})
            return len(os.listdir("/proc/self/task")) - before
        def listed():
            [ours] = [one for one in threadpoolctl.threadpool_info() if one["user_api"] == "taufit"]
            return ours["num_threads"]
        with threadpoolctl.threadpool_limits(1):
            print(listed(), added())
        print(listed(), added())
    """
    printed = run_python(code, RAYON_NUM_THREADS="2", OPENBLAS_NUM_THREADS="1")
    assert list(map(int, printed.split())) == [1, 0, 2, threads or 2]


def test_the_memory_available_is_part_of_the_machines():
    assert 0 < _core.available_bytes() <= psutil.virtual_memory().total + psutil.swap_memory().total


def test_fits_from_several_python_threads_agree():
    X, y = noisy_plane(200_000, 4)

    def fit(threads):
        return tf.quantile_regression(X, y, threads=threads)

    with ThreadPoolExecutor(4) as pool:
        first, *others = pool.map(fit, [1, 2, 3, None] * 2)
    for other in others:
        assert_same_bits(other, first)


@pytest.mark.parametrize(
    "call",
    [
        lambda X, y: tf.efficient_quantile_regression(X, y),
        lambda X, y: tf.quantile_regression(X, y).summary(se="boot", draws=50, seed=0),
    ],
)
def test_calls_from_several_threads_leave_the_warning_filters_alone(call):
    X, y = noisy_plane(2000, 3)
    call(X, y)
    before = list(warnings.filters)
    with ThreadPoolExecutor(8) as pool:
        seen = list(pool.map(lambda _: call(X, y) and list(warnings.filters), range(32)))
    assert all(filters == before for filters in [*seen, warnings.filters])


@posix_only
def test_a_child_forked_after_a_large_fit_can_fit():
    code = """
        import os, signal
        import taufit as tf
        from support import assert_same_bits, noisy_plane
        X, y = noisy_plane(500_000, 5)
        parent = tf.quantile_regression(X, y, threads=2)
        if (child := os.fork()) == 0:
            signal.alarm(60)  # a hung child must not outlive the test
            assert_same_bits(tf.quantile_regression(X, y, threads=2), parent)
            os._exit(0)
        assert_same_bits(tf.quantile_regression(X, y, threads=2), parent)
        print(os.waitpid(child, 0)[1])
    """
    assert run_python(code) == "0"


@posix_only
def test_a_child_forked_while_another_thread_fits_can_fit():
    code = """
        import os, signal, threading, warnings
        from concurrent.futures import ThreadPoolExecutor
        import taufit as tf
        from support import noisy_plane
        warnings.simplefilter("ignore", DeprecationWarning)  # about threads and fork, from 3.12
        X, y = noisy_plane(200_000, 4)

        def work(threads=2):
            tf.quantile_regression(X, y, threads=threads)
            return tf.quantile_regression(X[:500], y[:500]).summary().lower.tolist()

        with ThreadPoolExecutor(16) as pool:
            expected, *_ = pool.map(work, [2] * 32)

        def keep_busy():
            while not done:
                work()

        done, statuses = False, set()
        threading.Thread(target=keep_busy).start()
        for attempt in range(100):
            if (child := os.fork()) == 0:
                signal.alarm(30)  # a hung child must not outlive the test
                os._exit(work(2 + attempt % 2) != expected)
            statuses.add(os.waitpid(child, 0)[1])
        done = True
        print(statuses)
    """
    assert run_python(code) == "{0}"


@linux_only
def test_repeated_fits_reuse_their_memory():
    code = """
        import resource
        import taufit as tf
        from support import noisy_plane
        X, y = noisy_plane(100_000, 10)
        faults = []
        for _ in range(10):
            tf.quantile_regression(X, y, threads=1)
            faults.append(resource.getrusage(resource.RUSAGE_SELF).ru_minflt)
        print(min(later - earlier for earlier, later in zip(faults, faults[1:])))
    """
    assert int(run_python(code)) < 50  # about 800 if the memory goes back to the system


@linux_only
def test_arrays_changed_during_a_call_give_a_result_or_an_error():
    code = """
        from stress.changing import CALLS, changing
        print(list(changing(list(CALLS), 8)))
    """
    assert run_python(code, OPENBLAS_NUM_THREADS="1").splitlines()[-1] == "[]"


@posix_only
@pytest.mark.large
def test_ctrl_c_is_heard_while_worker_and_firm_effects_are_factored():
    code = """
        import numpy as np
        import taufit as tf
        from stress.pauses import longest_pause
        rng = np.random.default_rng(0)
        x, y = rng.normal(size=(2, 100_000))
        labels = [rng.integers(20_000, size=len(y)), rng.integers(9000, size=len(y))]
        fit = lambda: tf.quantile_regression(x, y, absorb=labels, threads=2)
        pause, _ = longest_pause(fit, patience=2)
        tf.quantile_regression(x, y, threads=2)
        print(pause)
    """
    assert float(run_python(code)) < 1


@posix_only
@pytest.mark.parametrize(("method", "threads"), [("br", 2), ("fn", 2), ("fn", 1), ("pfn", 2)])
def test_ctrl_c_stops_a_fit_within_a_second(method, threads):
    assert_ctrl_c_stops(
        "X, y = noisy_plane(200_000, 100); levels = np.linspace(0.01, 0.99, 5000)",
        f"tf.quantile_regression(X, y, levels, method={method!r}, threads={threads})",
        then=f"tf.quantile_regression(X[:, :2], y, threads={threads})",
    )


@posix_only
@pytest.mark.large
@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("shape", [(40_000_000,), (4000, 20_000)])
def test_ctrl_c_stops_an_isotonic_fit_within_a_second(shape, threads):
    assert_ctrl_c_stops(
        f"x = np.random.default_rng(0).random({shape}, np.float32)",
        f"tf.isotonic_regression(x[..., ::-1], x, weights=x, loss='absolute', threads={threads})",
        then=f"tf.isotonic_regression(x.ravel()[:500_000], threads={threads})",
    )


@pytest.mark.parametrize("threads", [1, 2])
def test_the_gil_is_released_during_a_fit(threads):
    X, y = noisy_plane(200_000, 10)
    fits = []
    worker = threading.Thread(
        target=lambda: fits.append(tf.quantile_regression(X, y, method="fn", threads=threads))
    )
    interval = sys.getswitchinterval()
    # With no forced switches, this thread runs again only when the worker lets go of the GIL.
    sys.setswitchinterval(1000)
    try:
        worker.start()
        ran_during_the_fit = not fits
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert ran_during_the_fit
    assert len(fits) == 1


@linux_only
@pytest.mark.large
def test_ten_million_rows_add_at_most_15_percent_of_x():
    code = """
        from pathlib import Path
        import numpy as np
        import taufit as tf

        def memory(field):
            return 1024 * int(Path("/proc/self/status").read_text().split(field)[1].split()[0])

        rng = np.random.default_rng(0)
        X, y = rng.random((10_000_000, 9)), rng.standard_normal(10_000_000)
        y += X[:, 0]
        fit = tf.quantile_regression  # loads the extension
        before = memory("VmRSS:")
        fit(X, y)
        print((memory("VmHWM:") - before) / X.nbytes)
    """
    assert float(run_python(code)) <= 0.15


@linux_only
@pytest.mark.large
@pytest.mark.parametrize("threads", [1, 2])
def test_a_band_that_outgrows_the_memory_is_a_memory_error(threads):
    code = f"""
        import resource
        import taufit as tf
        from support import noisy_plane
        X, y = noisy_plane(3_000_000, 4)
        tf.quantile_regression(X[:500_000], y[:500_000], threads={threads})
        held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (held + 2**24, -1))
        try:
            tf.quantile_regression(X, y, [k / 100 for k in range(1, 100)], threads={threads})
        except MemoryError as error:
            print(error)
        print(tf.quantile_regression([1, 2, 3], [3, 5, 7]).coef.round(6))
    """
    # Addresses that glibc reserved in advance for each thread would be room beyond the limit,
    # and so would freed blocks that it keeps.
    printed = run_python(code, MALLOC_ARENA_MAX="1", MALLOC_MMAP_THRESHOLD_="65536")
    assert printed == "this needs more memory than the system can provide\n[1. 2.]"


@pytest.mark.parametrize("simd", ["avx2", "none"])
def test_narrower_vectors_give_the_same_fits(simd):
    code = """
        import taufit as tf
        from support import noisy_plane, tied_counts
        for make in (noisy_plane, tied_counts):
            for method, n in (("br", 500), ("fn", 5000), ("auto", 50_000)):
                fit = tf.quantile_regression(*make(n, 6), 0.3, method=method)
                print(fit.coef.round(11).tolist(), round(fit.loss, 6))
        y = noisy_plane(5000, 2)[1]
        for weights in (None, 1 + abs(y)):
            print(tf.isotonic_regression(y, weights=weights)[::100].round(9).tolist())
    """
    assert run_python(code, TAUFIT_SIMD=simd) == run_python(code)
