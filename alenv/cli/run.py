"""The `alenv run` command. Hydra and the numerical code are imported only when it runs."""

import os
import re
from argparse import Namespace
from typing import Any

from alenv.cli.arguments import add_command
from alenv.envs.settings import SETTING_DEFAULTS, SETTING_DESCRIPTIONS

_PATH_KEYS = ("out", "hydra.run.dir", "hydra.sweep.dir")
_EPILOG = """\
settings, in Hydra's grammar (with -m, a,b,c sweeps over values):
  task=T            a name from `alenv list`; task.KEY=V changes a parameter
  agent=A           a name or module.Class; agent.KEY=V applies to the agents that have KEY
  learner=L         a name, or a classifier such as sklearn.svm.SVC (default: the task's own)
  suite=S           every task of a frozen suite, with its seeds, settings and learners
  part=development  with suite=, only the tasks of that part (or part=test)
  seeds=10          the number of seeds, starting at first_seed=0
{env_settings}
  inputs=[A,B]      files or directories that the agent reads; a change invalidates its runs
  fresh=true        run every seed again, even if it is stored
  +experiment=NAME  read settings from conf/experiment/NAME.yaml
  hydra/launcher=joblib    use every core (submitit_slurm: a cluster)

The default budget is 20 images, 200 tiles, 800 patches or 4 cells.
In region query, the default batch depends on the region and the budget.
Hydra's own flags are supported, such as --config-name NAME and --cfg job.
For tab completion in bash: eval "$(alenv run -sc install=bash)"

example:
  alenv run -m task=sim-course agent=random,udf,qbbag seeds=20
"""


def add_commands(commands: Any) -> None:
    """Add `run` to the argparse subparsers `commands`."""
    epilog = _EPILOG.format(env_settings="\n".join(map(_format_setting, SETTING_DESCRIPTIONS)))
    parser = add_command(commands, "run", run_sweep, "run agents on tasks and compare them", epilog)
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over lists of values")
    parser.add_argument("--out", help="or out=DIR (default: results)")


def run_sweep(arguments: Namespace) -> int:
    """Run a sweep and print its summary, or handle one of Hydra's inspection flags.

    Args:
        arguments: The parsed command line. `others` holds Hydra's overrides and flags.

    Returns:
        The exit status: 1 if a job failed, and otherwise 0.
    """
    from alenv.config.hydra_adapter import parse_hydra_flags, translate_hydra_errors
    from alenv.sweeps.schema import create_application

    hydra_arguments = [*arguments.others, *([f"out={arguments.out}"] if arguments.out else [])]
    flags = parse_hydra_flags([_escape_path_override(text) for text in hydra_arguments])
    config_directory = flags.config_dir or flags.config_path
    application = create_application(flags.config_name or "config", config_directory)
    if flags.shell_completion:  # Hydra's completion expects a command line without a subcommand
        os.environ["COMP_LINE"] = re.sub(r" run\b", "", os.environ.get("COMP_LINE", ""), count=1)
    with translate_hydra_errors():
        if application.handle_inspection_flags(flags):
            return 0
        return _launch_and_summarize(application, flags.overrides, arguments.multirun)


def _launch_and_summarize(application: Any, overrides: list[str], multirun: bool) -> int:
    from alenv.cli.summary import print_summary
    from alenv.sweeps.launch import launch_sweep
    from alenv.sweeps.plan import create_sweep_plan
    from alenv.utils.parallel import create_progress_bar

    plan = create_sweep_plan(application, overrides, multirun)
    with create_progress_bar() as bar:
        task_id = bar.add_task("Running jobs", total=plan.job_count)

        def update_bar(completed_job_count: float) -> None:
            bar.advance(task_id, completed_job_count - bar.tasks[0].completed)

        results = launch_sweep(application, plan, update_bar)
    print_summary(results, plan.output_directory)
    return int(any(result.failures for result in results))


def _format_setting(name: str) -> str:
    default = SETTING_DEFAULTS.get(name)
    usage = f"{name}={'N' if default is None else default}"
    return f"  {usage:<17} {SETTING_DESCRIPTIONS[name]}"


def _escape_path_override(argument: str) -> str:
    """Quote the value of a path setting, because Hydra's grammar rejects many unquoted paths."""
    from alenv.config.hydra_adapter import escape_override_value

    key, _, path = argument.partition("=")
    if key not in _PATH_KEYS or path.startswith(("'", '"')):
        return argument
    return f"{key}={escape_override_value(path)}"
