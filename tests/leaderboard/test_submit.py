"""Tests of `alenv submit`, and of the workflow from a run to a ranked entry."""

import html
import re
import shlex
from pathlib import Path

import pytest

import alenv
from alenv.leaderboard.entry import Entry, EntryDetails
from alenv.leaderboard.submit import submit_agent
from tests.fixtures.records import load_ranking_rows, write_suite
from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE
from tests.leaderboard.helpers import (
    AGENT_LABEL,
    DETAIL_OPTIONS,
    SUITE_DIRECTORY,
    read_board_files,
    replace_first_run,
    run_agent,
)
from tests.region.helpers import make_region_task


@pytest.mark.usefixtures("released_agent_rng")  # RANDOM's 12 runs must vary enough to bound the gap
def test_submitted_entry_is_ranked_and_its_page_commands_reproduce_its_score(cli, record_path):
    for agent in ("random", "manual"):
        run_agent(agent)
        assert cli("submit", "--agent", agent, *DETAIL_OPTIONS).code == 0
    assert cli("verify").code == 0
    rows = load_ranking_rows("tiny")
    assert {(row.get("rank"), row["status"]) for row in rows.values()} == {(None, "replayed only")}
    assert cli("verify", "--rerun").code == 0
    rows = load_ranking_rows("tiny")
    ranks = {agent: row["rank"] for agent, row in rows.items()}
    assert ranks == {AGENT_LABEL: "1", "random": "2", "manual": ""}
    assert rows["manual"]["gap closed"] == "100%"
    assert cli("board", "--check").code == 1
    assert cli("board").code == cli("board", "--check").code == 0
    assert AGENT_LABEL in Path("site/index.html").read_text()

    page = html.unescape(next(Path("site").glob("entry-tiny-my_agent*")).read_text())
    commands = re.findall(r"alenv ((?:report|prepare|run) [^<\n]*)", page)
    stored_report_command, _, run_command, new_report_command = map(shlex.split, commands)
    assert "Ran 0 seeds" in cli(*run_command).out  # the submitted runs are reused
    for command in (stored_report_command, new_report_command):
        lines = [line for line in cli(*command).out.splitlines() if AGENT_LABEL in line]
        assert rows[AGENT_LABEL]["gap closed"] in lines[-1]
    assert cli("board", "--check").code == 0
    assert not list(Path("leaderboard").rglob("report"))

    replace_first_run(record_path, seconds=0.0)
    assert load_ranking_rows("tiny")[AGENT_LABEL]["status"] == "replayed only"


def test_result_lists_installed_entries_and_incomplete_suites(completed_suite):
    suite_config = Path("conf/suite/tiny.yaml").read_text()
    Path("conf/suite/larger.yaml").write_text(suite_config.replace('"seeds": 12', '"seeds": 20'))
    details = EntryDetails("A lab", "agent.py", "Test.")
    result = submit_agent(Path("results"), Path("leaderboard"), details)
    assert result.agent_label == AGENT_LABEL
    assert [(entry.suite_name, entry.details) for entry in result.entries] == [("tiny", details)]
    assert list(result.incomplete_suites) == ["larger"]


def test_existing_entry_missing_details_and_incomplete_suite_are_rejected(
    cli, cli_error, record_path
):
    original_files = read_board_files()
    assert "--replace" in cli_error("submit", *DETAIL_OPTIONS)
    assert "--name" in cli_error("submit", "--replace")
    run_agent("coreset", seed_count=5)
    assert re.search(r"rare.*\b7\b", cli_error("submit", "--agent", "coreset", *DETAIL_OPTIONS))
    assert read_board_files() == original_files
    assert cli("submit", "--replace", *DETAIL_OPTIONS).code == 0


def test_details_file_may_have_byte_order_mark_crlf_and_interpolation_syntax(cli, completed_suite):
    text = "\ufeffname: Zoë \r\ncode: here\r\ndescription: Costs ${5}.\r\n"
    Path("entry.yaml").write_bytes(text.encode())
    assert cli("submit", "--details", "entry.yaml").code == 0
    details = Entry(next(SUITE_DIRECTORY.iterdir())).details
    assert (details.name, details.description) == ("Zoë", "Costs ${5}.")


def test_checkout_resolves_to_its_leaderboard_and_other_readmes_are_preserved(
    cli, cli_error, completed_suite
):
    Path("checkout/leaderboard/entries").mkdir(parents=True)
    Path("checkout/README.md").write_text("original")
    assert cli("submit", "--to", "checkout", *DETAIL_OPTIONS).code == 0
    assert cli("board", "checkout").code == 0
    assert "my\\_agent" in Path("checkout/leaderboard/README.md").read_text()
    assert cli("submit", "--to", ".", *DETAIL_OPTIONS).code == 0
    Path("README.md").write_text("original")
    assert "README.md" in cli_error("board", ".")
    assert Path("checkout/README.md").read_text() == Path("README.md").read_text() == "original"


def test_source_modified_after_runs_is_rejected(cli_error, completed_suite):
    Path("my_agent.py").write_text(FIRST_LEGAL_AGENT_SOURCE + "# modified")
    assert "my_agent" in cli_error("submit", *DETAIL_OPTIONS)
    assert not SUITE_DIRECTORY.exists()


def test_region_suite_with_click_budget_is_submitted_verified_and_ranked(cli, saved_figures):
    alenv.save_task(make_region_task(), "region-entry")
    fingerprint = alenv.load_task("region-entry").fingerprint
    settings = {"region": "2x2", "labelling_cost": "clicks", "batch": 2}
    write_suite("clicks", {"region-entry": None}, 3, 200, fingerprint, "ridge", **settings)
    assert cli("run", "-m", "suite=clicks", "agent=random,margin").code == 0
    for agent in ("random", "margin"):
        assert cli("submit", "--agent", agent, *DETAIL_OPTIONS).code == 0
    assert cli("verify").code == cli("verify", "--rerun").code == cli("board").code == 0
    rows = load_ranking_rows("clicks")
    assert {row["status"] for row in rows.values()} == {"reproduced"}
    curves = alenv.load_results("results").query("agent == 'margin' and step % 5 == 0")
    assert rows["margin"]["mIoU"] == f"{curves.score.mean():.3f}"
    assert "5, 10, ..., 200 clicks" in Path("leaderboard/README.md").read_text()
