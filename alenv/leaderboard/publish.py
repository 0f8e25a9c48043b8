"""Rendering of the leaderboard as Markdown and as a self-contained static site."""

import json
from collections.abc import Iterator, Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, select_autoescape

from alenv.envs.metrics import METRICS
from alenv.errors import AlenvError
from alenv.leaderboard import explorer, links
from alenv.leaderboard.entry import Entry
from alenv.leaderboard.findings import describe_findings
from alenv.leaderboard.ranking import EntryGroup, SuiteRanking
from alenv.records.record import BASELINE_AGENT
from alenv.reporting import suite_table, tables, task_table
from alenv.reporting.colors import BASELINE_COLOR, assign_colors
from alenv.reporting.comparison import ORACLE_AGENT, REGION_ORACLE_AGENT, is_built_in_agent
from alenv.utils.files import make_slug, write_atomically

README_MARKER = "<!-- Written by `alenv board`. Do not edit. -->"
_SITE_MARKER_FILE_NAME = ".alenv-site"
_GENERATED_FILE_PATTERNS = ("entry-*.html", "suite-*.html", "data/*.js", "tables/*", "curves/*.svg")
_SITE_TEMPLATE_NAMES = ("index.html", "archive.html", "style.css", "sort.js", "explorer.js")
_BOKEH_FILE_NAMES = ("bokeh.min.js", "bokeh-api.min.js")
_LEADING_ENTRY_COLUMNS = (
    *("task", "mean", "difference", "95% interval", "verdict"),
    *("gap closed", "cost to 95%", "last / reference"),
)

_JINJA_ENVIRONMENT = Environment(
    loader=PackageLoader("alenv.leaderboard"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_JINJA_ENVIRONMENT.globals |= {
    "BASELINE_AGENT": BASELINE_AGENT,
    "EntryGroup": EntryGroup,
    "METRICS": METRICS,
    "ORACLE_AGENT": ORACLE_AGENT,
    "RANDOM_MARKER_NOTE": suite_table.RANDOM_MARKER_NOTE,
    "REGION_ORACLE_AGENT": REGION_ORACLE_AGENT,
    "describe_findings": describe_findings,
    "describe_method": suite_table.describe_method,
    "escape_markdown": tables.escape_markdown,
    "format_json": json.dumps,
    "format_markdown": tables.format_markdown,
    "is_built_in_agent": is_built_in_agent,
    "links": links,
    "make_slug": make_slug,
}


def render_readme(rankings: Sequence[SuiteRanking]) -> str:
    """Return the contents of the leaderboard's README.md, which include `README_MARKER`."""
    return _render_template("README.md", rankings=rankings, readme_marker=README_MARKER)


def write_site(
    rankings: Sequence[SuiteRanking], output_directory: Path, repository_url: str | None = None
) -> None:
    """Write the static site, and delete generated files of withdrawn entries.

    Args:
        rankings: The result of `ranking.rank_suites`.
        output_directory: A missing or empty directory, or one that this function wrote before.
        repository_url: The base URL of links to the repository. Without it they are omitted.

    Raises:
        AlenvError: If `output_directory` contains other files, which could be deleted or replaced.
    """
    marker_path = output_directory / _SITE_MARKER_FILE_NAME
    if not marker_path.exists() and (existing_paths := sorted(output_directory.glob("[!.]*"))):
        raise AlenvError(
            f"--out={output_directory} contains {existing_paths[0].name}, which `alenv board` did "
            "not write. Use an empty directory."
        )
    context: dict[str, Any] = {
        "rankings": rankings,
        "repository_url": repository_url,
        "colors": _assign_suite_colors(rankings),
    }
    contents = {name: _render_template(name, **context) for name in _SITE_TEMPLATE_NAMES}
    for name in _BOKEH_FILE_NAMES:
        bundled_path = distribution("bokeh").locate_file(f"bokeh/server/static/js/{name}")
        contents[name] = Path(str(bundled_path)).read_text(encoding="utf-8")
    for ranking in rankings:
        if ranking.sections:
            contents |= _render_suite_files(ranking, context)
    write_atomically(marker_path, "")
    for name, content in contents.items():
        write_atomically(output_directory / name, content)
    for pattern in _GENERATED_FILE_PATTERNS:
        for path in output_directory.glob(pattern):
            if path.relative_to(output_directory).as_posix() not in contents:
                path.unlink()


def _render_suite_files(
    ranking: SuiteRanking, site_context: dict[str, Any]
) -> Iterator[tuple[str, str]]:
    """Yield the relative path and content of a suite's pages, chart data and table downloads."""
    prefix, views = make_slug(ranking.name), explorer.build_views(ranking)
    context: dict[str, Any] = site_context | {"ranking": ranking, "views": views}
    yield links.get_suite_page_name(ranking.name), _render_template("suite.html", **context)
    chart_data = explorer.build_chart_data(ranking, views, context["colors"][ranking.name])
    yield f"data/{prefix}.js", f"const SUITE = {json.dumps(chart_data, separators=(',', ':'))};\n"
    for index, section in enumerate(ranking.sections, 1):
        notes = [suite_table.describe_method(section.summary), suite_table.RANDOM_MARKER_NOTE]
        stem = f"{prefix}-ranks-{index}"
        yield from _render_downloads(stem, section.rows, section.row_values, notes)
    for key, view in views.items():
        if view.rows:
            yield from _render_downloads(f"{prefix}-pairs-{key}", view.rows, view.row_values)
    for entry in ranking.valid_entries:
        rows, row_values = _build_entry_table(entry, ranking)
        page = _render_template("entry.html", entry=entry, rows=rows, **context)
        yield links.get_entry_page_name(entry), page
        yield from _render_downloads(f"{prefix}-entry-{entry.directory.name}", rows, row_values)


def _build_entry_table(entry: Entry, ranking: SuiteRanking) -> tuple[tables.Rows, tables.Rows]:
    """Return the display rows and the unrounded rows of an entry's per-task table."""
    results = [
        (result, comparison)
        for section in ranking.sections
        for comparison in section.summary.comparisons
        for result in comparison.agent_results
        if result.label == entry.label
    ]
    # The page heading shows the agent and its access level, and empty columns are dropped.
    rows = [
        dict.fromkeys(_LEADING_ENTRY_COLUMNS, "")
        | task_table.format_row(result, comparison)
        | {"agent": "", "access": ""}
        for result, comparison in results
    ]
    return tables.normalize_columns(rows), [
        task_table.compute_row_values(*pair) for pair in results
    ]


def _render_downloads(
    stem: str, rows: tables.Rows, row_values: tables.Rows, notes: Sequence[str] = ()
) -> Iterator[tuple[str, str]]:
    yield f"tables/{stem}.csv", tables.format_csv(row_values)
    yield f"tables/{stem}.tex", tables.format_latex(rows, notes)


def _assign_suite_colors(rankings: Sequence[SuiteRanking]) -> dict[str, dict[str, str]]:
    """Return the CSS colors by suite name and agent label.

    The suites of one environment share a palette, in which the top agents have priority. The
    baseline uses the page's text color, so that it is visible in both color schemes.
    """
    rankings_by_environment: dict[str, list[SuiteRanking]] = {}
    for ranking in rankings:
        if ranking.valid_entries:
            environment = ranking.valid_entries[0].first_record.environment
            rankings_by_environment.setdefault(environment, []).append(ranking)
    colors_by_suite: dict[str, dict[str, str]] = {}
    for group in rankings_by_environment.values():
        top_labels = [
            label for ranking in group for label in sorted(ranking.sections[0].default_chart_agents)
        ]
        all_labels = [entry.label for ranking in group for entry in ranking.valid_entries]
        colors = {
            label: "currentColor" if color == BASELINE_COLOR else color
            for label, color in assign_colors([*top_labels, *all_labels]).items()
        }
        colors_by_suite |= {ranking.name: colors for ranking in group}
    return colors_by_suite


def _render_template(template_name: str, **context: Any) -> str:
    return _JINJA_ENVIRONMENT.get_template(template_name).render(context)
