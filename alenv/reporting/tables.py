"""Table output for the terminal, Markdown, CSV and LaTeX. Every format escapes its cells."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

Rows = Sequence[Mapping[str, Any]]  # each row maps the same column headings to cell values

_PAGE_WIDTH = 90  # characters at 10 pt, on A4 or letter paper with one-inch margins
_NUMERIC_CELL_PATTERN = re.compile(r"([-+<>.,%*±\[\] \d\N{EN DASH}]|to)*")
_MINUS_SIGN_PATTERN = re.compile(r"-(?=\d)(?<!--)")
_MARKDOWN_SYNTAX_PATTERN = re.compile(r"([\\`*_|<>&!$~#@]|\](?=[(\[:])|(?<=\w):(?=//))")
_LATEX_ESCAPES = str.maketrans(
    {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "[": "{[}",
        "]": "{]}",
        "\N{EN DASH}": "--",
        "±": r"$\pm$",
        **{character: f"\\{character}" for character in "&%$#_{}"},
    }
)


class BoldText(str):
    """A cell value that is set in bold in LaTeX and Markdown."""


def normalize_columns(rows: Rows) -> list[dict[str, Any]]:
    """Give all rows the same columns, and drop the columns that are empty in every row.

    Args:
        rows: Rows whose columns can differ.

    Returns:
        The rows, with an empty string for each missing cell. A column that only some rows have
        follows the column that precedes it in the first such row.
    """
    columns: list[str] = []
    for row in rows:
        for previous, column in zip([None, *row], row):
            if column not in columns:
                columns.insert(columns.index(previous) + 1 if previous else 0, column)
    columns = [column for column in columns if any(row.get(column, "") != "" for row in rows)]
    return [{column: row.get(column, "") for column in columns} for row in rows]


def print_table(rows: Rows, add_sections: bool = True) -> None:
    """Print a table to stdout, without truncating it to the terminal width.

    Args:
        rows: At least one row. A repeated value in the first column is printed once.
        add_sections: Whether to insert a separator where the value of the first column changes.
    """
    table = Table(*rows[0], box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    previous_key = None
    for row in rows:
        key, *cells = map(str, row.values())
        if add_sections and previous_key not in (None, key):
            table.add_section()
        table.add_row(Text("" if key == previous_key else key), *map(Text, cells))
        previous_key = key
    Console(width=10_000).print(table, crop=False)


def escape_markdown(value: Any) -> str:
    """Convert `value` to one line of text that Markdown renders literally."""
    return _MARKDOWN_SYNTAX_PATTERN.sub(r"\\\1", _normalize_whitespace(value))


def format_markdown(rows: Rows) -> str:
    """Format at least one row as a Markdown table."""
    separator = "|" + "---|" * len(rows[0]) + "\n"
    body = "".join(_format_markdown_row(row.values()) for row in rows)
    return _format_markdown_row(rows[0]) + separator + body


def format_csv(rows: Rows) -> str:
    """Format at least one row as CSV, with a header line.

    NaN gives an empty field. A string that a spreadsheet would evaluate as a formula is prefixed
    with an apostrophe.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_escape_csv_value, rows[0]))
    for row in rows:
        writer.writerow(map(_escape_csv_value, row.values()))
    return buffer.getvalue()


def format_latex(rows: Rows, notes: Sequence[str] = ()) -> str:
    """Format a LaTeX `tabular` that requires the booktabs package.

    Args:
        rows: At least one row. Numeric columns are right-aligned.
        notes: Lines appended as LaTeX comments.

    Returns:
        The LaTeX source.
    """
    is_numeric = [
        all(_NUMERIC_CELL_PATTERN.fullmatch(str(row[column])) for row in rows) for column in rows[0]
    ]
    alignment = "".join("r" if numeric else "l" for numeric in is_numeric)
    lines = [
        rf"\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _format_latex_row(rows[0], [False] * len(is_numeric)),
        r"\midrule",
        *(_format_latex_row(row.values(), is_numeric) for row in rows),
        r"\bottomrule",
        r"\end{tabular}",
        *(f"% {_normalize_whitespace(note)}" for note in notes),
    ]
    return "\n".join(lines) + "\n"


def format_stacked_latex(rows: Rows, notes: Sequence[str] = ()) -> str:
    """Like `format_latex`, but split the columns into tables that each fit the page width.

    Every table repeats the first column, and `notes` follow the last table.
    """
    key_column, *value_columns = rows[0]
    widths = {
        column: 2 + max(len(column), *(len(str(row[column])) for row in rows)) for column in rows[0]
    }
    column_groups = [[key_column]]
    for column in value_columns:
        group_width = sum(widths[name] for name in column_groups[-1])
        if len(column_groups[-1]) > 1 and group_width + widths[column] > _PAGE_WIDTH:
            column_groups.append([key_column])
        column_groups[-1].append(column)
    *leading_tables, last_table = (
        [{column: row[column] for column in group} for row in rows] for group in column_groups
    )
    sources = [*map(format_latex, leading_tables), format_latex(last_table, notes)]
    return "\n\\medskip\\noindent\n".join(sources)


def _normalize_whitespace(value: Any) -> str:
    return " ".join(str(value).split())


def _escape_csv_value(value: Any) -> Any:
    if isinstance(value, str):
        return f"'{value}" if re.match(r"\s*[=+\-@]", value) else value
    return None if isinstance(value, float) and math.isnan(value) else value


def _format_markdown_row(cells: Iterable[Any]) -> str:
    texts = (
        f"**{escape_markdown(cell)}**" if isinstance(cell, BoldText) else escape_markdown(cell)
        for cell in cells
    )
    return f"| {' | '.join(texts)} |\n"


def _format_latex_row(cells: Iterable[Any], is_numeric: Iterable[bool]) -> str:
    texts = []
    for cell, numeric in zip(cells, is_numeric):
        text = _normalize_whitespace(cell).translate(_LATEX_ESCAPES)
        if numeric:
            text = _MINUS_SIGN_PATTERN.sub("$-$", text)
        texts.append(rf"\textbf{{{text}}}" if isinstance(cell, BoldText) else text)
    return " & ".join(texts) + r" \\"
