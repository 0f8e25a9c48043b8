"""Maps the config names of each group to their YAML files and entry points."""

from collections.abc import Sequence
from copy import deepcopy
from difflib import get_close_matches
from functools import cache, lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

from alenv.errors import AlenvError
from alenv.utils.files import read_text

BUILT_IN_DIRECTORY = Path(str(import_module("alenv.conf").__file__)).parent


def list_built_in_configs(group: str) -> dict[str, Path]:
    """Return the path of each YAML file that alenv ships for `group`, keyed by config name."""
    return {path.stem: path for path in sorted((BUILT_IN_DIRECTORY / group).glob("*.yaml"))}


def list_config_sources(group: str) -> dict[str, Path | str]:
    """List the built-in configs, entry points and user configs of a group.

    Args:
        group: A config group, such as "agent".

    Returns:
        For each name, the path of its YAML file or the `module.Class` of its entry point.

    Raises:
        AlenvError: If two sources define the same name.
    """
    sources: dict[str, Path | str] = dict(list_built_in_configs(group))
    user_sources: list[tuple[str, Path | str]] = [
        (entry_point.name, entry_point.value.replace(":", "."))
        for entry_point in _load_entry_points().select(group=f"alenv.{group}")
    ]
    # In a checkout, ./conf is the built-in directory, even if the installed package has a copy.
    # alenv/conf is a symbolic link there, or a text file if Git has `core.symlinks=false`.
    if not Path("alenv", "conf").exists():
        user_paths = sorted(Path("conf", group).glob("[!.]*.y*ml"))
        user_sources += [(path.stem, path) for path in user_paths]
    for name, source in user_sources:
        if name in sources:
            raise AlenvError(
                f"The {group} name {name!r} of {source} is already defined by {sources[name]}. "
                "Use a unique name."
            )
        sources[name] = source
    return sources


def read_raw_config(group: str, name: str) -> dict[str, Any]:
    """Read a config without composing its `defaults` list.

    Args:
        group: A config group, such as "agent".
        name: A name in `list_config_sources(group)`, or `module.Class`.

    Returns:
        The content of the YAML file. An entry point or a class has only the key `_target_`.

    Raises:
        AlenvError: If `name` is neither registered nor a dotted path.
    """
    sources = list_config_sources(group)
    if name not in sources and "." not in name:
        raise AlenvError(format_unknown_name_error(group, name, list(sources)))
    source = sources.get(name, name)
    return read_yaml(source) if isinstance(source, Path) else {"_target_": source}


def format_unknown_name_error(group: str, name: str, known_names: Sequence[str]) -> str:
    """Return the error message for an unknown `name`, with the closest of `known_names`."""
    close_matches = get_close_matches(name, known_names, n=1)
    suggestion = f"Did you mean {close_matches[0]}? " if close_matches else ""
    alternative = "" if group in ("task", "suite") else ", or module.Class"
    return f"Unknown {group} {name!r}. {suggestion}Expected a name from `alenv list`{alternative}."


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML mapping, leaving interpolations unresolved.

    Args:
        path: A UTF-8 file.

    Returns:
        A new dictionary, which the caller may modify.

    Raises:
        AlenvError: If the file is not valid YAML, or its top level is not a mapping.
    """
    return deepcopy(_parse_yaml(path, read_text(path)))


@lru_cache(maxsize=256)  # a report reads each suite's file many times
def _parse_yaml(path: Path, text: str) -> dict[str, Any]:
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException
    from yaml import YAMLError

    try:
        content = OmegaConf.to_container(OmegaConf.create(text), resolve=False)
    except (YAMLError, OmegaConfBaseException, AssertionError) as error:
        raise AlenvError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(content, dict):
        raise AlenvError(f"{path} contains a {type(content).__name__}; expected a YAML mapping.")
    return {str(key): value for key, value in content.items()}


@cache
def _load_entry_points() -> Any:
    from importlib.metadata import entry_points  # slow to import, and `--help` does not need it

    return entry_points()
