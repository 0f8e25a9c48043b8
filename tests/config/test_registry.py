"""A user's YAML files in ./conf."""

from pathlib import Path

import pytest

from alenv.records.store import read_record_directory

pytestmark = pytest.mark.usefixtures("saved_tasks", "saved_figures")
SWEEP = ("run", "-m", "task=toy", "seeds=3", "budget=6")


def write_agent_config(name, content):
    Path("conf/agent").mkdir(parents=True)
    Path(f"conf/agent/{name}.yaml").write_bytes(content)


@pytest.mark.parametrize(
    "text",
    [
        "_target_: alenv.agents.udf.Udf\nk: 3\n",
        "\ufeff# café\r\n_target_: alenv.agents.udf.Udf  \r\n\r\nk: 3\r\n",
        "defaults: [udf, _self_]\nk: 3",
    ],
    ids=["plain", "bom-and-crlf", "defaults-list"],
)
def test_user_config_equals_the_same_override(cli, text):
    write_agent_config("tuned", text.encode())
    cli(*SWEEP, "agent=tuned,udf", "agent.pooling=topk")
    cli(*SWEEP, "agent=udf", "agent.k=3")
    actions = {
        record.agent.label: [run.actions for run in record.runs]
        for record in read_record_directory(Path("results")).current
    }
    assert actions["tuned"] == actions["udf(k=3)"] != actions["udf"]


@pytest.mark.parametrize(
    ("name", "content", "expected_fragment"),
    [
        ("udf", b"_target_: a.B", "'udf'"),
        ("mine", "# café\n_target_: a.B".encode("cp1252"), "UTF-8"),
        ("mine", b"_target_: [a", "YAML"),
        ("mine", b"k: 3", "_target_"),
    ],
    ids=["duplicate-name", "encoding", "syntax", "no-target"],
)
def test_invalid_user_config_fails_with_its_file_name(cli_error, name, content, expected_fragment):
    write_agent_config(name, content)
    message = cli_error(*SWEEP, f"agent={name}")
    assert f"{name}.yaml" in message
    assert expected_fragment in message
