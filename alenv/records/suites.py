"""Frozen suites: the tasks, data, learners, seeds and settings that a leaderboard compares on."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import msgspec

from alenv.config.component import load_config
from alenv.envs.metrics import METRICS
from alenv.envs.settings import SETTING_NAMES, EnvSettings
from alenv.errors import AlenvError, validate_choice
from alenv.records.record import Record

ORACLE_SEED_COUNT = 10  # an oracle is an unranked reference, and may be too slow for more seeds


class SuiteRecords(NamedTuple):
    """One agent's records, checked against a suite.

    Attributes:
        records: The valid record of each task that has one, restricted to the suite's seeds.
        errors: Why the records do not form a complete entry. Empty if they do.
    """

    records: list[Record]
    errors: list[str]


@dataclass(frozen=True)
class SuiteTask:
    """One task of a suite. The field names are YAML keys.

    Attributes:
        fingerprint: The required fingerprint of the task's data.
        learner: The name of the learner, or the label of the task's default learner.
        part: The split that the task belongs to. Agents are developed only on "development".
        source: The data set. Tasks with the same source are not statistically independent.
        find: The prompt for agents with prompt access.
    """

    fingerprint: str
    learner: str
    part: Literal["development", "test", ""] = ""
    source: str = ""
    find: str | list[str] = ""


@dataclass(frozen=True)
class Suite:
    """A benchmark, read from `conf/suite/NAME.yaml`.

    The YAML keys are the field names, except that the fields of `settings` are at the top level.

    Attributes:
        name: The stem of the YAML file.
        description: One sentence for the leaderboard.
        seeds: The number of seeds, starting at 0.
        settings: The environment's settings for every task.
        tasks: The tasks by name, in display order.
        metric: The ranking metric, a key of `METRICS`. None selects each record's default.
        superseded_by: The name of the suite that replaces this one.
    """

    name: str
    description: str
    seeds: int
    settings: EnvSettings
    tasks: dict[str, SuiteTask]
    metric: str | None = None
    superseded_by: str | None = None

    @classmethod
    def from_name(cls, name: str) -> "Suite":
        """Load a built-in or user-defined suite.

        Args:
            name: A config name of the group `suite`.

        Raises:
            AlenvError: If `name` is unknown, or a key is missing or has an invalid value.
        """
        config = load_config("suite", name)
        settings = {key: config[key] for key in SETTING_NAMES if key in config}
        try:
            suite = msgspec.convert(config | {"name": name, "settings": settings}, cls)
        except msgspec.ValidationError as error:
            reason = str(error).replace("$.settings", "$")  # the path in the YAML file
            raise AlenvError(
                f"Invalid suite {name}: {reason}. The required keys are description, seeds, "
                "budget and tasks."
            ) from error
        if suite.metric is not None:
            validate_choice(f"The metric of the suite {name}", suite.metric, METRICS)
        return suite

    @property
    def budget(self) -> int:
        """The number of steps in an episode."""
        return self.settings.budget

    def check_fingerprint(self, task_name: str, fingerprint: str) -> None:
        """Raise `AlenvError` unless the suite requires `fingerprint` for the task `task_name`."""
        expected = self.tasks[task_name].fingerprint
        if fingerprint != expected:
            raise AlenvError(
                f"{task_name} has the fingerprint {fingerprint}, but {self.name} requires "
                f"{expected}. Prepare the full data set, or omit suite=."
            )

    def is_compatible_with(self, record: Record) -> bool:
        """Return True if `record` has the suite's task, learner and settings, on any seeds."""
        return record.task.name in self.tasks and not self._describe_mismatch(record)

    def get_validation_error(self, record: Record) -> str | None:
        """Return the reason why `record`, of one of the suite's tasks, is invalid, or None."""
        if mismatch := self._describe_mismatch(record):
            return mismatch
        seed_count = min(self.seeds, ORACLE_SEED_COUNT) if record.access == "oracle" else self.seeds
        if missing := sorted(set(range(seed_count)) - set(record.seeds)):
            return (
                f"{record.task.name} lacks {len(missing)} of {seed_count} seeds, "
                f"starting at seed {missing[0]}"
            )
        return None

    def select_records(self, records: list[Record]) -> SuiteRecords:
        """Select the first valid record for each task from one agent's `records`."""
        selected, errors = [], []
        for task_name in self.tasks:
            candidates = [record for record in records if record.task.name == task_name]
            valid = [record for record in candidates if not self.get_validation_error(record)]
            if valid:
                selected.append(valid[0].select_seeds(range(self.seeds)))
            elif candidates:
                errors.append(str(self.get_validation_error(candidates[0])))
            else:
                errors.append(f"{task_name} is missing")
        agents = {(record.agent.version, record.agent.label, record.access) for record in selected}
        if len(agents) > 1:
            errors.append("the tasks were run with different versions of the agent")
        return SuiteRecords(selected, errors)

    def _describe_mismatch(self, record: Record) -> str | None:
        task, expected = record.task, self.tasks[record.task.name]
        if task.changes or task.version != expected.fingerprint:
            return f"{task.label} has the fingerprint {task.version}, not {expected.fingerprint}"
        if record.settings != self.settings or record.learner.label != expected.learner:
            settings = "".join(f", {key} {value}" for key, value in self.settings.changes.items())
            return f"{task.name} was run with {record.conditions}, not {expected.learner}{settings}"
        prompt = (expected.find,) if isinstance(expected.find, str) else tuple(expected.find)
        if expected.find and record.words and record.words != prompt:
            return f"{task.name} was run with the prompt {list(record.words)}, not {list(prompt)}"
        return None
