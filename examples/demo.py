"""Fit Engel's food expenditure data, then time each method on a million rows like it."""

import argparse
import time
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve

import taufit as tf

LEVELS = [0.1, 0.25, 0.5, 0.75, 0.9]


def scale_up(engel, rows):
    """Draw households with replacement, and move each value by about 5% so that none repeats."""
    rng = np.random.default_rng(0)
    drawn = rng.integers(len(engel.target), size=rows)
    income = engel.data[drawn] * rng.lognormal(0, 0.05, (rows, 1))
    return income, engel.target[drawn] * rng.lognormal(0, 0.05, rows)


def least_squares(design, y):
    """Solve the normal equations: the fastest way to least squares in NumPy."""
    return cho_solve(cho_factor(design.T @ design), design.T @ y)


def timed(call):
    """Return the result of ``call`` and its median time in milliseconds."""
    time.sleep(0.2)  # BLAS threads spin for a while after a call, and would slow the next one
    times = []
    while len(times) < 15 and sum(times) < 1:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return result, 1000 * np.median(times)


def show_engel(engel):
    print("Food expenditure against income (x0), in Belgian households of 1857\n")
    fit = tf.quantile_regression(engel.data, engel.target, LEVELS)
    print(fit)
    low, *_, high = fit.predict([1000])[0]
    print(f"\nOn 1,000 francs a year, 80% of households spend {low:.0f} to {high:.0f} on food.")


def show_times(income, food):
    print(f"\nThe median of the same data, scaled to {len(food):,} rows\n")
    print(f"{'method':<14}{'ms':>10}{'/ least sq.':>13}{'intercept':>12}{'slope':>10}{'loss':>18}")
    design = np.column_stack([np.ones(len(food)), income])
    coef, baseline = timed(partial(least_squares, design, food))

    def show(name, ms, coef, loss):
        times = f"{name:<14}{ms:>10.2f}{ms / baseline:>13.2f}"
        print(f"{times}{coef[0]:>12.4f}{coef[1]:>10.6f}{loss:>18,.3f}", flush=True)

    show("least squares", baseline, coef, len(food) * tf.pinball_loss(food, design @ coef, 0.5))
    for method in ("auto", "pfn", "fn", "br"):
        fit, ms = timed(partial(tf.quantile_regression, income, food, method=method))
        show(method, ms, fit.coef, fit.loss)
    gap = abs(fit.loss - fit.dual @ food) / fit.loss
    print(f"\nThe dual proves the fit optimal: its bound is within {gap:.0e} of the loss.")


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="rows of the scaled data")
    rows = parser.parse_args(arguments).rows
    engel = tf.datasets.load_engel()
    show_engel(engel)
    show_times(*scale_up(engel, rows))


if __name__ == "__main__":
    main()
