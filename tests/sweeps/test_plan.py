"""Invalid arguments of `alenv run`."""

from pathlib import Path

import pytest

from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE

pytestmark = pytest.mark.usefixtures("saved_tasks", "saved_figures")


@pytest.mark.parametrize(
    ("overrides", "expected_fragments"),
    [
        ("agent=puap", ["puap", "fixation"]),
        ("agent=cotesting task.views=[colour]", ["cotesting", "views"]),
        ("agent=qbag", ["'qbag'", "qbbag"]),
        ("agent=udf agent.kk=1", ["'kk'", "pooling, k"]),
        ("agent=udf agent.k=0", [" k ", "not 0"]),
        ("agent=manual agent.share=high", ["share", "'high'"]),
        ("agent=qbbag agent.start.kk=1", ["'start.kk'"]),
        ("+experiment=absent", ["experiment/absent"]),
        ("cost=0.1", ["cost", "query"]),
        ("agent=puap agent.greedy=maybe", ["greedy", "'maybe'"]),
        ("agent=nowhere.Mine", ["module nowhere"]),
        ("agent=mine.py", ["'mine.py'", "module.Class"]),
        ("agent=fractions.Fraction", ["Fraction", "act("]),
        ("seeds=abc", ["'abc'", "Integer"]),
        ("seeds=0", ["seeds", "not 0"]),
        ("seed=1", ["'seed'"]),
        ("budget=31", ["31", "30"]),
        ("agent=random,udf", ["agent", "--multirun"]),
        ("agent=(é", ["'agent=(é'"]),
        ("learner=knn", ["learner", "fixation"]),
        ("learner.C=-1", ["C ", "-1"]),
        ("suite=query-sim-v1 budget=3", ["budget", "suite="]),
    ],
)
def test_invalid_override_fails_with_a_short_error(cli_error, overrides, expected_fragments):
    message = cli_error("run", "task=toy", *overrides.split())
    for fragment in expected_fragments:
        assert fragment in message
    assert not list(Path().rglob("*.record.json"))


def test_import_error_in_the_agents_module_shows_its_traceback(cli):
    Path("my_agent.py").write_text("import not_installed_anywhere\n" + FIRST_LEGAL_AGENT_SOURCE)
    result = cli("run", "task=toy", "agent=my_agent.Mine")
    assert result.code == 1
    assert 'my_agent.py", line 1' in result.err
    assert "ModuleNotFoundError" in result.err
    assert "'not_installed_anywhere'" in result.err
