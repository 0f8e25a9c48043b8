"""Filtering a directory of records. tests/evaluation/test_reuse.py covers outdated records."""

import pandas as pd
import pytest

pytestmark = pytest.mark.usefixtures("saved_tasks", "saved_figures")


def test_report_filters_by_task_agent_and_seed(cli, cli_error):
    sweep = ("run", "-m", "seeds=3", "budget=6")
    cli(*sweep, "task=toy", "agent=udf", "agent.k=2,3")
    cli(*sweep, "task=toy,toyscenes", "agent=random,coreset")
    cli("report", "--tasks", "toy", "--agents", "random", "udf", "--seeds", "1-2")
    table = pd.read_csv("results/report/table.csv")
    assert set(zip(table.task, table.agent, table.seeds)) == {
        ("toy", agent, 2) for agent in ("random", "udf(k=2)", "udf(k=3)")
    }
    assert "udf(k=2)" in cli_error("report", "--agents", "ufd")
    assert "7-9" in cli_error("report", "--seeds", "7-9")
