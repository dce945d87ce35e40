"""Functions of plain values, which need no model: sample quantiles, the loss, rearrangement."""
