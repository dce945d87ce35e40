"""Turns what users pass into what the core reads, or says what is wrong with it.

Float data is never scanned here. Nulls and masked values become NaN, which the core finds during
its own passes, so the row that an error names is the first bad one of any kind.
"""
