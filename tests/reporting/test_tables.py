"""Tests of table layout."""

from alenv.reporting.tables import format_stacked_latex, normalize_columns


def test_normalize_columns_merges_columns_and_drops_empty_ones():
    rows = normalize_columns([{"a": 1, "b": "", "c": 3}, {"a": 1, "x": 2, "c": 3}])
    assert rows == [{"a": 1, "x": "", "c": 3}, {"a": 1, "x": 2, "c": 3}]


def test_wide_latex_table_is_split_and_contains_each_cell_once():
    rows = [
        {"agent": agent} | {f"task {index}": f"{agent}{index:02}" + "x" * 15 for index in range(11)}
        for agent in "ab"
    ]
    latex = format_stacked_latex(rows, ["note"])
    assert latex.count(r"\begin{tabular}") == latex.count("\nb & ") == 3  # four tasks per table
    assert all(latex.count(cell) == 1 for row in rows for cell in list(row.values())[1:])
    assert latex.count("% note") == 1
