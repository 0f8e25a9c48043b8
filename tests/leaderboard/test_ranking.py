"""Tests of rank ranges and of the generated findings, on synthetic entries."""

import re

import numpy as np
import pytest

from alenv.leaderboard.findings import describe_findings
from tests.fixtures.records import (
    GAP_FRACTIONS,
    create_synthetic_board,
    install_entry,
    load_ranking,
    load_ranking_rows,
    make_query_record,
    write_suite,
)

pytestmark = pytest.mark.usefixtures("working_directory")


def test_only_reproduced_agents_are_ranked_and_prompted_agents_separately():
    create_synthetic_board("drives", GAP_FRACTIONS)
    rows = load_ranking_rows("drives")
    ranks = {agent: row["rank"].replace("\N{EN DASH}", "-") for agent, row in rows.items()}
    tied_ranks = {"tied_a": "2-3", "tied_b": "2-3", "idle": "4-5", "random": "4-5"}
    unranked = dict.fromkeys(["unverified", "greedy", "manual"], "")
    assert ranks == {"best": "1", "prompted": "1", **tied_ranks, **unranked}
    assert list(rows)[-4:] == ["prompted", *unranked]
    assert (rows["greedy"]["seeds"], rows["best"]["seeds"]) == ("0-9", "0-11")
    assert [agent for agent, row in rows.items() if row["drive-0"].endswith("*")] == ["idle"]


def test_rank_ranges_overlap_for_intransitive_ties():
    write_suite("chain", {"t": None}, seed_count=20, budget=1)
    noise = np.tile([[-0.1], [0.1]], (10, 1))
    for agent, curves in {"a": 0.56 + noise / 99, "b": 0.53 + noise, "c": 0.5 + 0 * noise}.items():
        install_entry("chain", [make_query_record(agent, curves)])
    (section,) = load_ranking("chain").sections
    assert [ranked.rank_range for ranked in section.ranked_entries] == [(1, 2), (1, 3), (2, 3)]


def test_all_columns_cover_full_suite_budget():
    write_suite("long", {"t": None}, seed_count=2, budget=40)
    install_entry("long", [make_query_record("random", np.full((2, 40), 0.5))])
    install_entry("long", [make_query_record("late", np.repeat([[0.5, 0.9]] * 2, 20, axis=1))])
    row = load_ranking_rows("long")["late"]
    assert (row["t"], row["AUC"], row["gain over random"][:6]) == ("0.700", "0.700", "+0.200")


@pytest.mark.parametrize(
    ("gap_fractions", "expected_text"),
    [
        ({"random": 0, "manual": 1, "unverified": 0.9}, "No agent"),
        ({"single": 0.5}, "single scores 0.6"),
        ({"random": 0, "idle": 0}, "cannot tell it from random"),
    ],
    ids=["no_ranked_agent", "no_baseline", "not_significant"],
)
def test_findings_with_few_entries(gap_fractions, expected_text):
    create_synthetic_board("drives", gap_fractions)
    (paragraph,) = describe_findings(load_ranking("drives"))
    assert expected_text in paragraph


def test_findings_state_table_values_of_top_agent_in_each_group():
    create_synthetic_board("drives", GAP_FRACTIONS)
    rows = load_ranking_rows("drives")
    paragraphs = describe_findings(load_ranking("drives"))
    for agent, paragraph in zip(("prompted", "best"), paragraphs, strict=True):
        overall, development, test = (
            rows[agent][column].split()[0] for column in ("gap closed", "development", "test")
        )
        assert re.search(
            f"{agent},? .*{overall} .*{development} .*development.* {test} .*test", paragraph
        )
