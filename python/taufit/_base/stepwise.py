"""Linear algebra on large matrices, in steps between which Ctrl-C is heard.

Python runs no signal handler during a call of NumPy. On a small matrix, each function is one call.
"""

from typing import Any

import numpy as np

from taufit import _core
from taufit._base.types import Floats

# Multiply-adds in one step: a fraction of a second on one core.
_STEP = 4e9
# A factorisation of a matrix with up to this side is one step.
_SHORT_SIDE = 1000
# A larger one takes this many rows at a time, which is enough for products to run at full speed.
_PANEL = 128
# QR reads a matrix once for each column, so a narrow one is cut into parts of this many entries.
_CACHED = 1 << 16
# A sum of squares between this and its inverse has lost nothing to underflow or overflow.
_SAFE_SQUARES = 1e-250
# This many random vectors measure a length to within about a half.
_PROBES = 8


def product(left: Floats, right: Floats) -> Floats:
    """Return ``left @ right`` for two matrices, by halving the longest of their sides."""
    (rows, inner), columns = left.shape, right.shape[1]
    if rows * inner * columns <= _STEP:
        return left @ right
    half = max(rows, inner, columns) // 2
    if inner >= max(rows, columns):
        return product(left[:, :half], right[:half]) + product(left[:, half:], right[half:])
    if rows >= columns:
        return np.vstack([product(left[:half], right), product(left[half:], right)])
    return np.hstack([product(left, right[:, :half]), product(left, right[:, half:])])


def covariance_of(root: Floats, out: Floats) -> Floats:
    """Fill ``out`` with ``root @ root.T``, by panels of rows, and return it."""
    height = max(1, int(_STEP / max(root.size, 1)))
    for first in range(0, len(root), height):
        rows = slice(first, first + height)
        np.matmul(root[rows], root[rows].T, out=out[rows, rows])
        if first:
            out[rows, :first] = earlier = root[rows] @ root[:first].T
            out[:first, rows] = earlier.T
    return out


def triangle_of(matrix: Floats) -> Floats:
    """Return ``R`` of the QR factorisation of a tall matrix, up to the signs of its rows."""
    rows, columns = matrix.shape
    # On tall matrices, QR runs at about a tenth of the speed of a product.
    is_long = rows > 2 * columns and 10 * rows * columns**2 > _STEP
    if is_long or (rows > 64 * columns and matrix.size > _CACHED):
        matrix = np.vstack([triangle_of(half) for half in np.array_split(matrix, 2)])
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def eigh(matrix: Floats) -> tuple[Floats, Floats]:
    """Return the rising eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    solve: Any = np.linalg.eigh if len(matrix) <= _SHORT_SIDE else _core.symmetric_eigen
    values, vectors = solve(matrix)
    return values, vectors


def eigen_root(matrix: Floats) -> Floats:
    """Return a `root_of` the matrix whose columns are orthogonal."""
    values, vectors = eigh(matrix)
    # The root of an eigenvalue's rounding error would pass for a direction that varies.
    values[values < len(values) * np.finfo(np.float64).eps * values[-1]] = 0.0
    return vectors * np.sqrt(values)


def root_of(matrix: Floats) -> Floats:
    """Return ``R`` with ``R R'`` equal to a positive semi-definite matrix of moderate condition."""
    return eigen_root(matrix) if len(matrix) <= _SHORT_SIDE else _pivoted_cholesky(matrix)


def _pivoted_cholesky(matrix: Floats) -> Floats:
    """Take out the row with the most variance left, until what is left is rounding."""
    left, variances = matrix.copy(), matrix.diagonal().copy()
    rounding = len(matrix) * np.finfo(np.float64).eps * variances.max()
    columns = np.zeros_like(left)
    for first in range(0, len(matrix), _PANEL):
        panel = columns[first : first + _PANEL]
        for k, column in enumerate(panel):
            pivot = np.argmax(variances)
            if variances[pivot] <= rounding:
                return columns.T
            column[:] = (left[pivot] - panel[:k, pivot] @ panel[:k]) / np.sqrt(variances[pivot])
            variances -= column**2
            variances[pivot] = 0.0
        left -= product(panel.T.copy(), panel)
    return columns.T


def whitened(values: Floats, root: Floats, dependent: float) -> Floats:
    """Return uncorrelated combinations of ``values``, whose covariance has this root.

    Each has variance 1, and there are as many as the root has singular values above ``dependent``.
    """
    if root.size * len(root) <= _SHORT_SIDE**3 / 10:
        vectors, sizes, _ = np.linalg.svd(root, full_matrices=False)
        kept = sizes > dependent
        return np.asarray((values @ vectors)[kept] / sizes[kept])

    # Gram-Schmidt on panels of rows. What is done to the rows is also done to the values, and to
    # random probes, which so show by how much a combination of rows has magnified their rounding.
    carried = np.c_[values, np.random.default_rng(0).standard_normal((len(root), _PROBES))]
    basis, found, rank = np.empty(root.shape), np.empty_like(carried), 0
    height = int(np.clip(np.sqrt(_STEP / 40 / root.shape[1]), 1, _PANEL))
    for first in range(0, len(root), height):
        rows, own = root[first : first + height], carried[first : first + height]
        for _ in range(2):  # the second round removes what the first left by rounding
            overlaps = product(rows, basis[:rank].T)
            rows, own = rows - product(overlaps, basis[:rank]), own - overlaps @ found[:rank]
        directions, sizes, vectors = np.linalg.svd(rows.T, full_matrices=False)
        own = vectors @ own
        kept = sizes > dependent * np.sqrt(np.mean(own[:, 1:] ** 2, axis=1))
        new = slice(rank, rank + int(np.count_nonzero(kept)))
        basis[new], found[new], rank = directions.T[kept], own[kept] / sizes[kept, None], new.stop
    return np.asarray(found[:rank, 0])


def lengths(roots: Floats) -> Floats:
    """Return the standard deviations: the lengths along the last axis, without overflow."""
    squares = np.einsum("...i,...i->...", roots, roots)
    if ((squares > _SAFE_SQUARES) & (squares < 1 / _SAFE_SQUARES)).all():
        plain: Floats = np.sqrt(squares)
        return plain
    largest = np.abs(roots).max(axis=-1, initial=0.0)
    unit = np.where(largest > 0, largest, 1.0)
    deviations: Floats = largest * np.linalg.norm(roots / unit[..., None], axis=-1)
    return deviations


def unit_rows(roots: Floats) -> tuple[Floats, Floats]:
    """Return a root of the correlations, and the standard deviations. Zero rows stay zero."""
    deviations = lengths(roots)
    return roots / np.where(deviations > 0, deviations, 1.0)[..., None], deviations
