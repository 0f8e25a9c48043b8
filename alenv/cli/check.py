"""The `alenv check` command."""

from argparse import Namespace
from typing import Any

from alenv.cli.arguments import add_command


def add_commands(commands: Any) -> None:
    """Add `check` to the argparse subparsers `commands`."""
    parser = add_command(commands, "check", run_checks, "test an agent against the contract")
    parser.add_argument("agent", help="a name or module.Class")
    parser.add_argument("parameters", metavar="agent.KEY=V", nargs="*", help="parameters to change")


def run_checks(arguments: Namespace) -> int:
    """Print the result of each contract check, and return 1 if one failed and otherwise 0."""
    from alenv.config.component import parse_agent_overrides
    from alenv.envs.settings import SETTING_DEFAULTS
    from alenv.envs.spec import QUERY_SPEC
    from alenv.evaluation.agent_factory import resolve_agent
    from alenv.evaluation.contract import check_agent

    context = {**SETTING_DEFAULTS, "budget": QUERY_SPEC.default_budget}  # for interpolations
    parameters = parse_agent_overrides(arguments.parameters)
    results = check_agent(resolve_agent(arguments.agent, parameters, context))
    for result in results:
        print(f"{result.status:<8}{result.name}{': ' if result.detail else ''}{result.detail}")
    return int(any(result.status == "FAILED" for result in results))
