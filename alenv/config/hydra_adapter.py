"""The only module that imports Hydra, including the private `hydra._internal`.

The module-level composition, interpolation and instantiation functions leave Hydra's global state
unchanged, so they also work inside a user's own Hydra application. `HydraApplication` sets that
state, and only `alenv run` uses it.
"""

import logging
from argparse import Namespace
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import hydra.utils
from hydra._internal.config_loader_impl import ConfigLoaderImpl
from hydra._internal.core_plugins.file_config_source import FileConfigSource
from hydra._internal.hydra import Hydra
from hydra._internal.sources_registry import SourcesRegistry
from hydra._internal.utils import create_config_search_path, get_args_parser
from hydra.core.config_search_path import ConfigSearchPath, SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.hydra_config import HydraConfig
from hydra.core.object_type import ObjectType
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException
from hydra.plugins.config_source import ConfigResult
from hydra.types import RunMode
from hydra.version import setbase
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from alenv.config.registry import list_config_sources, read_raw_config, read_yaml
from alenv.config.targets import add_working_directory_to_path
from alenv.errors import AlenvError
from alenv.utils.files import read_text

CONFIG_GROUPS = ("agent", "features", "learner", "suite", "task")
_SCHEMA_NAME = "alenv_settings"  # the first entry of the `defaults` list in conf/config.yaml


class RegistryConfigSource(FileConfigSource):
    """A Hydra config source for every registered name, and for the other files in ./conf.

    A subclass adds names by overriding `scheme`, `list_names` and `read_config`.
    """

    @staticmethod
    def scheme() -> str:
        """Return the URL scheme under which Hydra registers this class."""
        return "alenv"

    def list_names(self, group: str) -> list[str]:
        """Return the config names of `group`."""
        return [*list_config_sources(group)]

    def read_config(self, group: str, name: str) -> dict[str, Any]:
        """Return the uncomposed config `name` of `group`."""
        return read_raw_config(group, name)

    def load_config(self, config_path: str) -> ConfigResult:
        """Load `group/name` from the registry, or any other `config_path` from ./conf."""
        group, _, name = config_path.removesuffix(".yaml").partition("/")
        if group in CONFIG_GROUPS:
            # Not a struct, so that a sweep accepts `agent.k=8` when only some agents have `k`.
            config = OmegaConf.create(self.read_config(group, name), flags={"struct": False})
            header: dict[str, str | None] = {"package": None}
        else:
            path = Path(self.path, self._normalize_file_name(config_path))
            config = OmegaConf.create(read_yaml(path))
            header = self._get_header_dict(read_text(path))
        return ConfigResult(self.provider, self.full_path(), config, header)

    def available(self) -> bool:
        """Return True: the registry exists even if ./conf does not."""
        return True

    def is_group(self, config_path: str) -> bool:
        """Return True if `config_path` is one of `CONFIG_GROUPS` or a directory in ./conf."""
        return config_path in CONFIG_GROUPS or super().is_group(config_path)

    def is_config(self, config_path: str) -> bool:
        """Return True if this source loads `config_path`.

        Every name in a group is accepted, because it may be `module.Class`, and because
        `load_config` reports an unknown name together with the closest known one.
        """
        group, _, name = config_path.partition("/")
        if group in CONFIG_GROUPS:
            return name not in ("", "None")  # Hydra also queries a group that is set to null
        # ./conf/config.yaml belongs to the user's own application.
        return config_path.removesuffix(".yaml") != "config" and super().is_config(config_path)

    def list(self, config_path: str, results_filter: ObjectType | None) -> list[str]:
        """Return the configs or subgroups under `config_path`, as `results_filter` selects."""
        if config_path in CONFIG_GROUPS:
            return [] if results_filter is ObjectType.GROUP else self.list_names(config_path)
        return super().list(config_path, results_filter)


@dataclass(frozen=True)
class ParsedOverride:
    """One command-line override in Hydra's grammar.

    Attributes:
        key: The dotted key or config group, without a `+` or `~` prefix.
        value: The parsed value.
        is_sweep: Whether the override specifies several values or a distribution.
        is_deletion: Whether the override has the prefix `~`.
    """

    key: str
    value: Any
    is_sweep: bool
    is_deletion: bool


class HydraApplication:
    """Composes and launches one primary config, as `@hydra.main` does for a script.

    Args:
        schema: The dataclass that declares the keys, types and defaults of the primary config.
        source_class: The config source, which takes precedence over alenv's own conf directory.
        config_name: The name of the primary config.
        config_directory: A directory to search before all others, from `--config-dir`.

    Attributes:
        config_name: The name of the primary config.
    """

    def __init__(
        self,
        schema: type,
        source_class: type[RegistryConfigSource],
        config_name: str,
        config_directory: str | None = None,
    ) -> None:
        setbase("1.3")
        ConfigStore.instance().store(_SCHEMA_NAME, schema)
        search_path = _create_search_path(source_class)
        if config_directory:
            search_path.prepend("command-line", f"file://{config_directory}")
        self.config_name = config_name
        self._hydra = Hydra("alenv", ConfigLoaderImpl(search_path))

    def compose_job_config(self, overrides: Sequence[str]) -> DictConfig:
        """Compose the primary config with `overrides`, each of which has a single value."""
        return self._hydra.compose_config(self.config_name, list(overrides), RunMode.RUN)

    def compose_sweep_config(self, overrides: Sequence[str]) -> DictConfig:
        """Compose the primary config with those of `overrides` that do not sweep."""
        return self._hydra.compose_config(self.config_name, list(overrides), RunMode.MULTIRUN)

    def expand_overrides(self, overrides: Sequence[str]) -> dict[str, list[Any]]:
        """List the values that each override sweeps over.

        Args:
            overrides: Overrides in Hydra's grammar. Deletions and null values are skipped.

        Returns:
            The values of each key or config group. A continuous interval counts as one value.

        Raises:
            AlenvError: If an override expands to no value, as an empty `range` does.
        """
        values_by_key = {}
        parser = OverridesParser.create(self._hydra.config_loader)
        for override in parser.parse_overrides(list(overrides)):
            is_discrete = override.is_discrete_sweep()
            values = list(override.sweep_iterator()) if is_discrete else [override.value()]
            if not values:
                raise AlenvError(f"{override.input_line!r} has no values; expected at least one.")
            if not override.is_delete() and values != [None]:
                values_by_key[override.key_or_group] = [
                    value.text if isinstance(value, QuotedString) else value for value in values
                ]
        return values_by_key

    def launch_jobs(
        self, task_function: Callable[[DictConfig], Any], overrides: Sequence[str], multirun: bool
    ) -> None:
        """Call `task_function` with the config of each job, and wait for all jobs to end.

        Args:
            task_function: The job. A launcher may pickle it and call it in another process.
            overrides: Overrides in Hydra's grammar.
            multirun: Whether to use the sweeper and launcher, or run one job in this process.
        """
        launch = self._hydra.multirun if multirun else self._hydra.run
        with _restore_root_logger():
            launch(self.config_name, task_function, list(overrides))

    def handle_inspection_flags(self, flags: Namespace) -> bool:
        """Print what `--shell-completion`, `--cfg`, `--info` or `--hydra-help` requests.

        Args:
            flags: A result of `parse_hydra_flags`.

        Returns:
            True if one of these flags is set, in which case no job should run.
        """
        name, overrides = self.config_name, flags.overrides
        if flags.shell_completion:
            self._hydra.shell_completion(name, overrides)
        elif flags.cfg:
            self._hydra.show_cfg(name, overrides, flags.cfg, flags.package, flags.resolve)
        elif flags.info:
            self._hydra.show_info(flags.info, name, overrides)
        elif flags.hydra_help:
            self._hydra.hydra_help(name, get_args_parser(), flags)
        else:
            return False
        return True


def parse_hydra_flags(arguments: Sequence[str]) -> Namespace:
    """Parse Hydra's own flags. The result's `overrides` holds the positional arguments."""
    return get_args_parser().parse_intermixed_args(list(arguments))


def parse_override(text: str) -> ParsedOverride:
    """Parse one override.

    Args:
        text: A command-line argument, such as `agent.k=3`.

    Raises:
        AlenvError: If `text` is not valid in Hydra's grammar.
    """
    try:
        override = OverridesParser.create().parse_overrides([text])[0]
    except HydraException as error:
        raise AlenvError(
            f"Cannot parse the override {text!r}; expected key=value or key=a,b. "
            "Quote special characters, as in \"agent.note='a b'\"."
        ) from error
    return ParsedOverride(
        override.key_or_group, override.value(), override.is_sweep_override(), override.is_delete()
    )


def escape_override_value(text: str) -> str:
    """Quote `text` so that Hydra's grammar parses it as one string."""
    return QuotedString(text, Quote.single).with_quotes()


def get_hydra_config() -> Any:
    """Return the `hydra` node of the running job's config."""
    return HydraConfig.get()


def set_hydra_config(config: DictConfig) -> None:
    """Make interpolations such as `${hydra:sweep.dir}` resolve against `config`, outside a job."""
    HydraConfig.instance().set_config(config)


def is_multirun_config(config: DictConfig) -> bool:
    """Return True if `config` sets `hydra.mode` to MULTIRUN."""
    return bool(config.hydra.mode == RunMode.MULTIRUN)


def compose_group_config(group: str, name: str) -> dict[str, Any]:
    """Compose the config `name` of `group` with its `defaults` list, without interpolating."""
    with translate_hydra_errors():
        loader = ConfigLoaderImpl(_create_search_path(RegistryConfigSource))
        config = loader.load_configuration(None, [f"+{group}='{name}'"], RunMode.RUN)
        return to_container(config[group])


def resolve_interpolations(
    root: Mapping[str, Any], group: str, keys: Sequence[str]
) -> dict[str, Any]:
    """Resolve the `${...}` expressions in some values of `root[group]`.

    Args:
        root: The mapping that absolute interpolations refer to.
        group: The key of `root` that holds a component's parameters.
        keys: The parameters to resolve.

    Returns:
        The resolved value of each of `keys`.
    """
    with translate_hydra_errors():
        node = OmegaConf.create(dict(root), flags={"allow_objects": True})[group]
        return {key: to_container(node[key], resolve=True) for key in keys}


def replace_nested_value(container: Any, dotted_key: str, value: Any) -> Any:
    """Return a copy of the nested lists and dicts `container`, with `value` at `dotted_key`."""
    with translate_hydra_errors():
        wrapper = OmegaConf.create({"value": container}, flags={"allow_objects": True})
        OmegaConf.update(wrapper, f"value.{dotted_key}", value)
        return to_container(wrapper.value)


def build_object(config: Any) -> Any:
    """Instantiate every `_target_` in `config`, a dict or list of any depth."""
    add_working_directory_to_path()
    with translate_hydra_errors():
        return hydra.utils.instantiate({"value": config}, _convert_="all")["value"]


def to_container(value: Any, resolve: bool = False) -> Any:
    """Convert an OmegaConf node to dicts and lists. Any other `value` is returned unchanged."""
    return OmegaConf.to_container(value, resolve=resolve) if OmegaConf.is_config(value) else value


@contextmanager
def translate_hydra_errors() -> Iterator[None]:
    """Re-raise Hydra and OmegaConf exceptions as an `AlenvError` with a one-line message."""
    try:
        yield
    except (HydraException, OmegaConfBaseException) as error:
        message = str(error).partition("Config search path")[0].partition("full_key")[0]
        cause = str(error.__cause__ or "").partition("\n")[0]
        if cause not in message:
            message = f"{message} {cause}"
        raise AlenvError(" ".join(message.split())) from error
    except RecursionError as error:
        raise AlenvError("A config inherits from itself. Remove it from `defaults`.") from error


def _create_search_path(source_class: type[RegistryConfigSource]) -> ConfigSearchPath:
    """Search Hydra's own configs, then `source_class` over ./conf, then alenv's conf."""
    search_path = create_config_search_path("pkg://alenv.conf")
    SourcesRegistry.instance().register(source_class)
    url = f"{source_class.scheme()}://{Path('conf').absolute()}"
    search_path.prepend("names", url, SearchPathQuery("main"))
    return search_path


@contextmanager
def _restore_root_logger() -> Iterator[None]:
    """On exit, remove the handlers that Hydra adds for the terminal and for each job's log file."""
    root_logger = logging.getLogger()
    handlers, level = root_logger.handlers[:], root_logger.level
    try:
        yield
    finally:
        for handler in set(root_logger.handlers) - set(handlers):
            handler.close()
        root_logger.handlers[:] = handlers
        root_logger.setLevel(level)
