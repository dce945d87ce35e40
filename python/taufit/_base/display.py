"""How results hand out their arrays and print their tables."""

from typing import Any

from numpy.typing import NDArray


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Return the array, locked against writing."""
    array.setflags(write=False)
    return array


def shown(count: int, most: int) -> list[int | None]:
    """Return the positions to print, with None for the gap."""
    if count <= most:
        return list(range(count))
    return [*range(most // 2), None, *range(count - most // 2, count)]


def aligned(table: list[list[str]]) -> list[str]:
    """Return the lines of a table whose first column holds labels."""
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return ["  ".join([label.ljust(first), *map(str.rjust, row, widths)]) for label, *row in table]
