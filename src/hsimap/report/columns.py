"""Tables as text."""

from collections.abc import Sequence

from rich.cells import cell_len


def aligned(rows: Sequence[Sequence[str]], sides: str) -> list[str]:
    """``sides`` aligns each column left (<) or right (>). Chinese letters are two cells wide."""
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(cell: str, width: int, side: str) -> str:
        space = " " * (width - cell_len(cell))
        return cell + space if side == "<" else space + cell

    return ["  ".join(map(padded, row, widths, sides)).rstrip() for row in rows]


def spreadsheet_text(text: str) -> str:
    """Keep a spreadsheet from running a user's text as a formula.

    >>> spreadsheet_text("=1+1"), spreadsheet_text("-3"), spreadsheet_text("maize")
    ("'=1+1", '-3', 'maize')
    """
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) and not text[1:].isdigit() else text
