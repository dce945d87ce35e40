"""The suites, in the order in which they run. To add one, write its module and list it here."""

from . import (
    bootstrap,
    coverage,
    hard,
    inference,
    interfaces,
    isotonic,
    least_squares,
    many,
    memory,
    methods,
    partial_orders,
    process,
    real,
    scaling,
    synthetic,
)

SUITES = (
    synthetic.SUITE,
    methods.SUITE,
    least_squares.SUITE,
    scaling.SUITE,
    real.SUITE,
    hard.SUITE,
    memory.SUITE,
    interfaces.SUITE,
    process.SUITE,
    bootstrap.SUITE,
    inference.SUITE,
    many.SUITE,
    isotonic.SUITE,
    partial_orders.SUITE,
    coverage.SUITE,
)
