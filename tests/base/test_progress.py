"""When the progress bar shows, and what it counts."""

import io
import re
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import taufit as tf
from support import noisy_plane, run_python
from taufit._base import progress as _progress

X, Y = noisy_plane(300, 2)
CALLS = {
    "1/1 .*level": lambda **options: tf.quantile_regression(X, Y, **options),
    "3/3 .*level": lambda **options: tf.quantile_regression(X, Y, [0.1, 0.5, 0.1], **options),
    "2/2 .*response": lambda **options: tf.quantile_regression_many(Y, X, **options),
    "5/5 .*group": lambda **options: tf.quantile_regression_many(
        X, Y, [0.2, 0.8], groups=np.arange(300) % 5, **options
    ),
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("bar", CALLS)
def test_a_bar_can_be_forced_on_or_off(bar, capsys):
    CALLS[bar](progress=False)
    CALLS[bar]()
    assert capsys.readouterr() == ("", "")
    CALLS[bar](progress=True)
    assert re.search(bar, capsys.readouterr().err)
    with pytest.raises(TypeError, match="progress must be True or False, not 'yes'"):
        CALLS[bar](progress="yes")


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("progress", [True, None])
def test_without_a_stream_the_work_goes_on_in_silence(progress, closed, monkeypatch):
    expected, stream = tf.quantile_regression(X, Y, [0.2, 0.8]).coef, Terminal()
    stream.close()
    monkeypatch.setattr(sys, "stderr", stream if closed else None)
    monkeypatch.setattr(_progress, "_DELAY", 0)
    with _progress.reporting(progress, 2, "level") as report:
        if report:
            report(1)
    assert np.array_equal(
        tf.quantile_regression(X, Y, [0.2, 0.8], progress=progress).coef, expected
    )


@pytest.mark.parametrize("place", ["terminal", "notebook", "file"])
def test_by_default_it_shows_late_and_only_to_a_person(place, monkeypatch):
    stream, now = Terminal() if place == "terminal" else io.StringIO(), [0.0]
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(_progress, "monotonic", lambda: now[0])
    monkeypatch.setattr(_progress, "find_spec", lambda name: None)
    shell = SimpleNamespace(kernel=None) if place == "notebook" else None
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    with _progress.reporting(None, 10, "level") as report:
        now[0] = 1.0
        report(2)
        assert stream.getvalue() == ""
        now[0] = 2.0
        report(4)
        assert ("4/10" in stream.getvalue()) == (place != "file")


def test_quick_work_does_not_import_tqdm():
    code = """
        import taufit as tf
        sys.stderr.isatty = lambda: True
        tf.quantile_regression([1, 2, 3], [1, 3, 2], [0.2, 0.8])
        print("tqdm" in sys.modules)
    """
    assert run_python(code) == "False"


class EnoughError(Exception):
    pass


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("batch", [False, True])
def test_the_core_counts_while_it_works_and_stops_if_the_bar_fails(batch, threads, monkeypatch):
    counts = []

    def report(_, done):
        counts.append(done)
        if done:
            raise EnoughError

    monkeypatch.setattr(_progress._Reporter, "_report", report)
    design, y = noisy_plane(100_000, 40)
    levels = np.linspace(0.01, 0.99, 2000)
    fit = tf.quantile_regression_many if batch else tf.quantile_regression
    options = {"groups": np.arange(len(y)) % 200} if batch else {}
    with pytest.raises(EnoughError):
        fit(design, y, levels, threads=threads, **options)
    assert 0 < counts[-1] < (200 if batch else 2000)
