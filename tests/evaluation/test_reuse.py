"""Stored runs are reused only while they are reproducible, and exclusions are reported."""

import shutil
import sys
from importlib import invalidate_caches
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import alenv
from alenv.evaluation.job import Job
from alenv.records.record import read_record
from alenv.records.store import find_record_paths, read_record_directory
from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE, make_query_task

pytestmark = pytest.mark.usefixtures("saved_tasks", "working_directory")
RESULTS_DIRECTORY = Path("results")


def run_job(
    agent="my_agent.Mine",
    seed_count=3,
    task="toy",
    output_directory=RESULTS_DIRECTORY,
    inputs=(),
    **changes,
):
    """Run a job after reloading the user's modules, as a new process would."""
    for module_name in ("my_agent", "other", "utils"):
        sys.modules.pop(module_name, None)
    invalidate_caches()
    job = Job((task, {}), (agent, changes), settings={"budget": 3}, inputs=inputs)
    result = job.run_missing_seeds(range(seed_count), output_directory)
    assert not result.failures
    return result


def write_agent(first_action_expression, file_name="my_agent.py", imports=""):
    source = FIRST_LEGAL_AGENT_SOURCE.replace("skip = skip", f"skip = {first_action_expression}")
    Path(file_name).write_text(f"import os\nfrom pathlib import Path\n{imports}\n{source}")


def read_first_actions():
    """Return the first action of each seed in the current records, by agent label."""
    return {
        record.agent.label: [run.actions[0][0] for run in record.runs]
        for record in read_record_directory(RESULTS_DIRECTORY).current
    }


@pytest.mark.parametrize(
    ("input_path", "read_expression"),
    [
        ("weights.json", "Path('weights.json').read_text()"),
        ("model.ckpt", "Path('model' + '.ckpt').read_text()"),
        ("runs/epoch0.npy", "Path(f'runs/epoch{skip}.npy').read_text()"),
        ("home/w.npy", "Path('~/w.npy').expanduser().read_text()"),
        ("model/a/b.bin", "next(Path('model').rglob('*.bin')).read_text()"),
        ("unread", "os.environ['SKIP']"),
    ],
)
def test_changed_undeclared_input_reruns_the_agent(monkeypatch, input_path, read_expression):
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    Path(input_path).parent.mkdir(parents=True, exist_ok=True)
    write_agent(f"int({read_expression})")
    for value, seed_count, expected_run_count in (("1", 3, 3), ("1", 3, 0), ("2", 2, 2)):
        Path(input_path).write_text(value)
        monkeypatch.setenv("SKIP", value)
        result = run_job(seed_count=seed_count)
        assert result.new_run_count == expected_run_count
        assert result.has_archived_runs == (value == "2")
        assert read_first_actions() == {"my_agent.Mine": [int(value)] * seed_count}
    with pytest.warns(UserWarning, match=r"\b1\b.*--outdated"):
        assert len(alenv.load_results()) == 6
    assert len(alenv.load_results(outdated=True)) == 15


@pytest.mark.parametrize(
    ("class_attribute", "job_options"),
    [("", {"inputs": ["model"]}), ("", {"path": "model/w"}), ("    inputs = ['model/*']", {})],
)
def test_changed_declared_input_reruns_even_with_equal_actions(class_attribute, job_options):
    source = FIRST_LEGAL_AGENT_SOURCE.replace("skip=0", "skip=0, path=None")
    Path("my_agent.py").write_text(source + class_attribute)
    Path("model").mkdir()
    for weights, expected_run_count in (("old", 3), ("old", 0), ("new", 3)):
        Path("model/w").write_text(weights)
        assert run_job(**job_options).new_run_count == expected_run_count
    assert len(read_record_directory(RESULTS_DIRECTORY).current) == 1


def test_edited_module_outdates_the_agent_for_all_parameters():
    write_agent("skip + utils.N", imports="import utils")
    Path("utils.py").write_text("N = 0")
    run_job(skip=1)
    run_job(skip=2)
    run_job("random")
    Path("utils.py").write_text("N = 10")
    run_job(skip=1)
    assert set(read_first_actions()) == {"my_agent.Mine(skip=1)", "random"}
    Path("utils.py").write_text("N = 0")
    assert run_job(skip=1).new_run_count == 0
    assert read_first_actions()["my_agent.Mine(skip=2)"] == [2] * 3


def test_changed_yaml_default_outdates_the_agent_for_all_parameters():
    Path("conf/agent").mkdir(parents=True)
    for k, node_counts in ((3, (20, 30)), (4, (20,))):
        Path("conf/agent/wide.yaml").write_text(f"defaults: [udf]\nk: {k}")
        for node_count in node_counts:
            run_job("wide", nodes=node_count)
    assert set(read_first_actions()) == {"wide(nodes=20)"}


def test_unrelated_files_and_same_named_modules_outdate_nothing(working_directory, monkeypatch):
    run_job("qbbag")
    Path("labels.npy").write_text("unrelated")
    assert run_job("qbbag").new_run_count == 0
    for index, name in enumerate(("my_agent", "other")):
        (working_directory / name).mkdir()
        monkeypatch.chdir(working_directory / name)
        external_paths = [path for path in sys.path if not path.startswith(str(working_directory))]
        monkeypatch.setattr(sys, "path", external_paths)
        Path("utils.py").write_text(f"N = {index}")
        write_agent("utils.N", f"{name}.py", "import utils")
        run_job(f"{name}.Mine", output_directory=working_directory / "results")
    monkeypatch.chdir(working_directory)
    assert set(read_first_actions()) == {"qbbag", "my_agent.Mine", "other.Mine"}


def test_comments_added_to_alenv_outdate_nothing(cli_process, monkeypatch):
    random_path = Path(run_job("random").record_path)
    run_job("udf")
    paths, random_record = find_record_paths(RESULTS_DIRECTORY), read_record(random_path)
    package_directory = Path(alenv.__file__).parent
    shutil.copytree(package_directory, "copy/alenv", ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("agents/random.py", "agents/udf.py", "query/env.py", "query/learners.py"):
        with Path("copy/alenv", name).open("a") as file:
            file.write("# a comment\n")
    monkeypatch.setenv("PYTHONPATH", str(Path("copy").absolute()))
    process = cli_process("run", "task=toy", "budget=3", "seeds=1")
    assert process.returncode == 0, process.stderr
    assert find_record_paths(RESULTS_DIRECTORY) == paths
    assert read_record(random_path).written > random_record.written
    assert read_record(random_path).runs == random_record.runs
    assert len(alenv.load_results()) == 18


def test_replaced_task_outdates_its_records():
    alenv.save_task(make_query_task(1), "changing")
    run_job("random", task="changing")
    run_job("coreset", task="changing")
    alenv.save_task(make_query_task(2), "changing", replace=True)
    assert run_job("random", task="changing").new_run_count == 3
    assert set(read_first_actions()) == {"random"}
    assert alenv.load_results(outdated=True).task.nunique() == 2


def test_truncated_record_is_rerun():
    path = Path(run_job("udf").record_path)
    expected_curves = read_record(path).compute_seed_curves()
    path.write_text(path.read_text()[:200])
    assert run_job("udf").new_run_count == 3
    assert (read_record(path).compute_seed_curves() == expected_curves).all()


def test_jobs_of_one_sweep_keep_each_others_nondeterministic_runs():
    write_agent("int(Path('n').read_text())")
    for seed in range(2):
        Path("n").write_text(str(seed))
        job = Job(("toy", {}), ("my_agent.Mine", {}), start_time="same")
        job.run_missing_seeds([seed], RESULTS_DIRECTORY)
    assert read_first_actions() == {"my_agent.Mine": [0, 1]}


def test_computed_default_is_not_recorded(monkeypatch):
    monkeypatch.setenv("KEY", "secret-value")
    signature = "skip=0, key=os.environ['KEY'], *, same=KEY, on=True"
    source = FIRST_LEGAL_AGENT_SOURCE.replace("skip=0", signature)
    Path("my_agent.py").write_text("import os\nKEY = os.environ['KEY']" + source)
    path = Path(run_job().record_path)
    assert "secret-value" not in path.read_text()
    assert read_record(path).parameters == {"skip": 0, "on": True}


# Each reads the number in inputs/value, or in the name of a file beside it, as `value`.
READERS = {
    "constructor": ("", "int(Path('inputs/value').read_text())"),
    "os.open": ("", "int(os.read(os.open('inputs/value', os.O_RDONLY), 9))"),
    "import": ("VALUE = int(Path('inputs/value').read_text())", "VALUE"),
    "cached": (
        "from functools import cache\nread = cache(Path('inputs/value').read_text)",
        "int(read())",
    ),
    "thread": (
        "from concurrent.futures import ThreadPoolExecutor",
        "int(ThreadPoolExecutor().submit(Path('inputs/value').read_text).result())",
    ),
    "listing": ("", "int(min(os.listdir('inputs')))"),
    "lazy import": ("", "__import__('other').VALUE"),
}


@given(st.sampled_from(sorted(READERS)), st.integers(1, 5), st.booleans())
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
def test_reused_runs_equal_fresh_runs_after_any_change_to_a_file(reader, value, is_second_job):
    """The file affects every seed except the first, which is the one that is run again."""
    for directory in ("results", "fresh", "inputs"):
        shutil.rmtree(directory, ignore_errors=True)
    imports, expression = READERS[reader]
    imports += "\nfrom alenv.evaluation.rollout import create_agent_rng"
    is_first_seed = "rng.random() == create_agent_rng(0, 0).random()"
    write_agent(f"0 if {is_first_seed} else {expression}", imports=imports)

    def write_inputs(number):
        shutil.rmtree("inputs", ignore_errors=True)
        Path("inputs").mkdir()
        Path("inputs", str(number)).touch()
        Path("inputs/value").write_text(str(number))
        Path("other.py").write_text(f"VALUE = {number}")

    write_inputs(0)
    if is_second_job:  # the module has been imported, and has read the file, for another job
        run_job(output_directory=Path("fresh"))
        job = Job(("toy", {}), ("my_agent.Mine", {}), settings={"budget": 3})
        job.run_missing_seeds(range(3), RESULTS_DIRECTORY)
    else:
        run_job()
    assert run_job().new_run_count == 0
    write_inputs(value)
    assert run_job().new_run_count == 3
    assert read_first_actions() == {"my_agent.Mine": [0, value, value]}


def test_created_file_that_the_agent_looked_for_reruns_it():
    helper = "def read():\n try: return open('optional').read()\n except OSError: return ''"
    write_agent("0 * len(read())", imports=helper)
    assert [run_job().new_run_count for _ in range(2)] == [3, 0]
    Path("optional").write_text("new")
    assert run_job().new_run_count == 3


def test_files_that_the_agent_writes_do_not_prevent_reuse_or_enter_the_record():
    Path("weights").write_text("0")
    expression = "open('trace', 'a').write('x') * len(open('trace').read()) * 0"
    write_agent(f"{expression} + int(open('weights').read())")
    assert [run_job().new_run_count for _ in range(2)] == [3, 0]
    assert "weights" not in find_record_paths(RESULTS_DIRECTORY)[0].read_text()
