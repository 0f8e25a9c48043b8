"""Tests of the generated site, on synthetic entries. One slow test uses a browser."""

import csv
import html
import json
import re
import shlex
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from alenv.envs.settings import EnvSettings
from alenv.leaderboard.entry import EntryDetails
from tests.fixtures.records import (
    GAP_FRACTIONS,
    create_synthetic_board,
    install_entry,
    load_ranking,
    load_ranking_rows,
    make_query_record,
)


def read_page_text(path):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", Path(path).read_text())).split())


def read_csv_rows(path):
    with Path(path).open() as file:
        return list(csv.DictReader(file))


def read_all_pages():
    return "".join(path.read_text() for path in Path("site").glob("*.html"))


def install_entry_with_markup(suite_name, source_agent):
    """Copy the scores of `source_agent` to an entry whose label and details contain HTML."""
    entries = {entry.label: entry for entry in load_ranking(suite_name).valid_entries}
    records = [
        make_query_record('<img src=x>|../"x', record.compute_seed_curves(), record.task.name)
        for record in entries[source_agent].records.values()
    ]
    details = EntryDetails("<script>", "javascript:alert(1)", "<img src=x>")
    install_entry(suite_name, records, details=details)


def test_site_has_no_broken_links_and_archives_superseded_suites(cli):
    create_synthetic_board("old", {"random": 0, "archived_agent": 0.5}, superseded_by="new")
    create_synthetic_board("new", {})
    assert cli("board", "--repository", "https://example.org/lab/alenv.git").code == 0
    assert "archived_agent" in read_page_text("site/archive.html")
    assert "archived_agent" not in read_page_text("site/index.html")
    assert '<code id="new">' in Path("site/index.html").read_text()  # in the list of empty suites
    code_url = "https://example.org/lab/alenv/blob/HEAD/agents/synthetic.py"
    assert f'href="{code_url}"' in Path("site/entry-old-archived_agent.html").read_text()
    for path in Path("site").glob("*.html"):
        page = path.read_text()
        targets = re.findall(r'(?:href|src)="(?!https://example.org|data:|#)([^"#]*)', page)
        assert [target for target in targets if not (path.parent / target).is_file()] == []
        assert page.count("<table") == page.count('.csv" download') == page.count('.tex" download')
    top_row = read_csv_rows("site/tables/old-ranks-1.csv")[0]
    displayed_value = load_ranking_rows("old")["archived_agent"]["test"].split()[0]
    assert f"{float(top_row['test']):+.3f}" == displayed_value

    shutil.rmtree("leaderboard/entries/old/archived_agent")
    assert cli("board").code == 0
    assert not list(Path("site").rglob("*archived_agent*"))
    assert "https://" not in read_all_pages()


@pytest.mark.parametrize("seed", range(3))
def test_report_command_of_entry_page_gives_the_numbers_of_the_page(cli, saved_figures, seed):
    rng = np.random.default_rng(seed)
    gap_fractions = {f"agent{index}": rng.uniform(0, 0.3) for index in range(3)}
    create_synthetic_board("drives", {"random": 0, "manual": 1, **gap_fractions}, source_count=2)
    if seed:  # an incomplete entry is not on the page, so it must not enter Holm's correction
        install_entry("drives", [make_query_record("partial", rng.random((12, 6)), "drive-0")])
    assert cli("board").code == 0
    page = Path("site/entry-drives-agent0.html").read_text()
    command = html.unescape(re.search('"report-command">alenv (.*)</pre>', page)[1])
    assert cli(*shlex.split(command)).code == 0
    report_rows = [row for row in read_csv_rows("report/table.csv") if row["agent"] == "agent0"]
    page_rows = read_csv_rows("site/tables/drives-entry-agent0.csv")
    assert len(page_rows) == 2
    for page_row, report_row in zip(page_rows, report_rows, strict=True):
        assert {key: page_row[key] for key in report_row} == report_row


def test_chart_x_values_come_from_env_settings(cli, monkeypatch):
    create_synthetic_board("drives", {"random": 0, "best": 0.7}, source_count=2)
    monkeypatch.setattr(
        EnvSettings, "compute_curve_x", lambda self, _: 10 * self.get_scored_steps()
    )
    assert cli("board").code == 0
    script = Path("site/data/drives.js").read_text()
    views = json.loads(script.removeprefix("const SUITE = ").removesuffix(";\n"))["views"].values()
    x_values = [curve["x"] for view in views for curve in view["curves"]]
    x_values += [view["fullEpisodeX"] for view in views]
    assert set(map(tuple, x_values)) == {(10, 20, 30, 40, 50, 60)}


def test_submitted_text_is_escaped(cli):
    create_synthetic_board("drives", {"random": 0}, source_count=2)
    install_entry_with_markup("drives", "random")
    assert cli("board").code == 0
    pages = read_all_pages()
    assert "&lt;script&gt;" in pages
    assert "&lt;img src=x&gt;|../&#34;x" in pages
    assert not any(markup in pages for markup in ("<script>", "<img", 'href="javascript'))
    assert r"\<img src=x\>\|../" in Path("leaderboard/README.md").read_text()


def test_output_directory_with_other_files_is_rejected(cli_error):
    create_synthetic_board("drives", {"random": 0}, source_count=2)
    Path("site").mkdir()
    Path("site/index.html").write_text("original")
    message = cli_error("board")
    assert "--out" in message
    assert "index.html" in message
    assert Path("site/index.html").read_text() == "original"


@pytest.fixture
def site_session(cli):
    """A browser, and a loopback server that hosts the site under a sub-path."""
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on the PATH")
    create_synthetic_board("drives", GAP_FRACTIONS)
    install_entry_with_markup("drives", "random")
    assert cli("board", "--out", "www/lab/alenv").code == 0
    handler = partial(SimpleHTTPRequestHandler, directory=Path("www").absolute())
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with playwright.sync_playwright() as driver:
            browser = driver.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-quic"]
            )
            base_url = f"http://127.0.0.1:{server.server_port}/lab/alenv/"
            yield SimpleNamespace(browser=browser, base_url=base_url, expect=playwright.expect)
        server.shutdown()


@pytest.mark.slow
@pytest.mark.parametrize(("width", "color_scheme"), [(390, "dark"), (1280, "light")])
def test_sorting_chart_downloads_and_history_in_browser(site_session, width, color_scheme):
    viewport = {"width": width, "height": 800}
    page = site_session.browser.new_page(viewport=viewport, color_scheme=color_scheme)
    errors, expect, base_url = [], site_session.expect, site_session.base_url
    page.on("pageerror", lambda error: errors.append(error))
    page.on("response", lambda response: response.status < 400 or errors.append(response.url))
    page.on(
        "request", lambda request: request.url.startswith(base_url) or errors.append(request.url)
    )

    def assert_no_horizontal_overflow():
        assert page.evaluate("document.documentElement.scrollWidth") <= width

    def get_swatch_color(row):
        return row.locator(".swatch").evaluate("swatch => getComputedStyle(swatch).borderTopColor")

    page.goto(base_url)
    background_color = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert (background_color == "rgb(255, 255, 255)") == (color_scheme == "light")
    assert_no_horizontal_overflow()
    agent_color = get_swatch_color(page.locator("tr", has_text="best"))
    page.get_by_role("link", name="See each task's scores").click()

    table = page.locator("table.sortable")
    column = table.locator("tbody").first.locator("td:nth-last-child(4)")
    for is_descending in (False, True):
        table.get_by_role("button", name="drive-3").press("Enter")
        values = [float(text.rstrip("*")) for text in column.all_inner_texts()]
        assert len(values) == 6
        assert values == sorted(values, reverse=is_descending)
    sticky_cell = table.get_by_role("rowheader", name="manual oracle")
    assert 0 <= sticky_cell.bounding_box()["x"] < 100
    assert_no_horizontal_overflow()

    page.get_by_role("combobox", name="Task").select_option("drive-2")
    page.get_by_label("Compare with").select_option("idle")
    page.get_by_role("checkbox", name="<img").press("Space")
    records = load_ranking("drives").sections[0].summary.comparisons[2].records
    curves = records["best"].compute_seed_curves()
    difference = curves.mean() - records["idle"].compute_seed_curves().mean()
    page.get_by_role("slider").press("Home")
    value_row = page.locator("#chart-values tr", has_text="best")
    expect(value_row).to_contain_text(f"{curves[:, 0].mean():.3f}{difference:+.3f}")
    assert get_swatch_color(value_row) == agent_color
    chart = page.locator("#chart")
    chart_box = chart.bounding_box()
    chart.hover(position={"x": chart_box["width"] * 0.93, "y": chart_box["height"] / 2})
    expect(page.locator(".bk-Tooltip").first).to_contain_text(f"{curves[:, -1].mean():.3f}")
    assert page.locator("img").count() == 0
    with page.expect_download() as download:
        page.locator("#explorer").get_by_role("link", name="CSV").click()
    assert f"best,idle,{difference:.3f}"[:-1] in download.value.path().read_text()

    entry_link = table.get_by_role("link", name="best")
    entry_link.scroll_into_view_if_needed()
    scroll_script = "[scrollY, document.querySelector('.scroll').scrollLeft].map(Math.round).join()"
    scroll_position = page.evaluate(scroll_script)
    entry_link.click()
    expect(page.locator("dl").first).to_contain_text("1 of 6")
    expect(page.locator("#chart canvas").first).to_be_visible()
    assert get_swatch_color(value_row) == agent_color
    assert_no_horizontal_overflow()
    page.go_back()
    page.wait_for_function(f"() => {scroll_script} === '{scroll_position}'")
    assert [float(text.rstrip("*")) for text in column.all_inner_texts()] == values
    expect(page.locator("#chart-values")).to_contain_text("difference from idle")
    expect(page.locator("#chart-values")).to_contain_text("<img src=x>")
    assert not errors
