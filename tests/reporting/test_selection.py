"""Tests that a report shows each agent or gives the reason, and warns only of outdated records."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from alenv import AlenvError
from alenv.envs.settings import EnvSettings
from alenv.records.store import DirectoryRecords
from alenv.records.suites import Suite, SuiteTask
from alenv.reporting.selection import select_records
from tests.fixtures.records import (
    create_synthetic_board,
    install_entry,
    make_query_record,
    store_records,
    write_suite,
)

pytestmark = pytest.mark.usefixtures("saved_figures")

REPORT_ARGUMENTS = ("report", "results", "leaderboard", "--suite", "drives")
SUITE = Suite("s", "Test.", 2, EnvSettings(2), {"t": SuiteTask("data", "logistic")})


@pytest.fixture
def board(working_directory):
    create_synthetic_board("drives", {"random": 0, "manual": 1, "other": 0.5}, source_count=2)


def make_records(agent, first_seed=0, tasks=("drive-0", "drive-1"), **options):
    curves, seeds = np.random.default_rng(0).uniform(0.6, 0.7, (12, 6)), range(first_seed, 2000)
    return [make_query_record(agent, curves, task, seeds, **options) for task in tasks]


def find_lines(output, *texts):
    return [line for line in output.splitlines() if all(text in line for text in texts)]


def test_agent_on_development_seeds_is_named_with_the_option_that_shows_it(cli, board):
    store_records(*make_records("mine", 1000), *make_records("random", 1000))
    output = cli(*REPORT_ARGUMENTS).out
    assert find_lines(output, "Omitted mine:", "--seeds 1000-1011")
    assert find_lines(output, " other ", "better than random")  # the entry `random` is not hidden
    output = cli(*REPORT_ARGUMENTS, "--seeds", "1000-1011").out
    assert find_lines(output, " mine ", "1000-1011")
    assert find_lines(output, "Omitted manual, other:", "--seeds 0-11")


def test_agent_with_other_settings_is_named_with_the_mismatch(cli, cli_error, board):
    store_records(*make_records("mine", settings={"batch": 2}))
    assert find_lines(cli(*REPORT_ARGUMENTS).out, "Omitted mine:", "batch 2")
    assert "batch 2" in cli_error(*REPORT_ARGUMENTS, "--agents", "mine")


def test_agent_that_ran_only_the_development_part_is_ranked_on_it(cli, board):
    store_records(*make_records("mine", tasks=["drive-0"]))
    overall, _, development = cli(*REPORT_ARGUMENTS).out.partition("drives, development part")
    assert find_lines(overall, "Not in this table: mine", "drive-1")
    assert find_lines(development, " mine ", "%")
    assert Path("results/report/paper.tex").read_text().count("gap closed, development") == 1


def test_submitted_records_cause_no_warning_on_any_suite(cli, board):
    write_suite("second", {"t": None}, seed_count=12, budget=6)
    records = make_records("mine", tasks=["t"])
    store_records(*records)
    install_entry("second", records)
    write_suite("short", {"t": None}, seed_count=2, budget=6)
    install_entry("short", [records[0].select_seeds(range(2))])
    for suite_options in (["--suite", "drives"], ["--suite", "second"], []):
        output = cli("report", "results", "leaderboard", *suite_options).out
        assert find_lines(output, "outdated") == find_lines(output, "Omitted") == []


def test_replaced_record_is_counted_only_within_the_selection(cli, board):
    (record,) = make_records("other", tasks=["drive-0"])
    store_records(replace(record, agent=replace(record.agent, version="new")))
    assert find_lines(cli(*REPORT_ARGUMENTS).out, "Excluded 1 outdated")
    assert not find_lines(cli(*REPORT_ARGUMENTS, "--tasks", "drive-1").out, "outdated")
    assert not find_lines(cli(*REPORT_ARGUMENTS, "--agents", "random").out, "outdated")


def test_entries_of_another_suite_on_the_same_tasks_are_not_omissions(cli, board):
    write_suite("warm", {"drive-0": None}, seed_count=12, budget=6, examples=1)
    install_entry("warm", make_records("warm_only", tasks=["drive-0"], settings={"examples": 1}))
    assert "warm_only" not in cli("report", "leaderboard", "--suite", "drives").out
    shutil.copytree("leaderboard/entries/warm", "results")
    assert find_lines(cli(*REPORT_ARGUMENTS).out, "Omitted warm_only:", "examples 1")


def test_runs_of_one_agent_in_two_directories_are_joined(cli, board):
    store_records(*make_records("mine", 1000), *make_records("random", 1000))
    output = cli("report", "results", "leaderboard").out
    assert find_lines(output, " random ", "0-11,1000-1011")
    assert find_lines(output, " other ", "better than random")
    assert find_lines(output, "Not in this table: mine", "no seed in common")


RUN_SPECS = st.tuples(
    st.sampled_from("abc"), st.sampled_from([0, 1, 1000]), st.sampled_from([1, 2])
)


@given(st.lists(RUN_SPECS, min_size=1, max_size=5), st.sampled_from([None, range(1000, 1002)]))
def test_every_agent_is_either_selected_or_named_in_an_omission(run_specs, seeds):
    records = [
        make_query_record(agent, [[0.5, 0.6]] * 2, "t", [seed, seed + 1], {"batch": batch})
        for agent, seed, batch in [("random", seeds[0] if seeds else 0, 1), *run_specs]
    ]
    directories = [DirectoryRecords([record], []) for record in records]
    selection = select_records(directories, SUITE, seeds=seeds)
    selected = [record.agent.label for record in selection.records]
    omitted = [
        label
        for note in selection.omissions
        for label in note.removeprefix("Omitted ").partition(":")[0].split(", ")
    ]
    assert sorted(selected + omitted) == sorted({record.agent.label for record in records})
    assert selection.outdated_count == 0


def test_empty_selection_names_the_command_that_fills_it():
    directory = DirectoryRecords([make_query_record("a", [[0.5]], "other-task")], [])
    with pytest.raises(AlenvError, match="suite=s"):
        select_records([directory], SUITE)
