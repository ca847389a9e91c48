"""Printed tables."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """On one line, and short enough for a table."""
    line = "".join(character if character.isprintable() else " " for character in text)
    return line if len(line) <= 60 else line[:57] + "..."


def aligned(lines: Sequence[Sequence[str]]) -> str:
    """The first column to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip()
        for line in lines
    )
