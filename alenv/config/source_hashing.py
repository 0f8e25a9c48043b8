"""Hashes the source files and inputs of an agent, a learner or a feature extractor.

The hashes cover a component's own modules and its declared inputs. A change to any other
dependency is detected in `alenv.evaluation.reuse`.
"""

import ast
import glob
import os
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from alenv.config.component import ComponentSpec
from alenv.config.registry import list_config_sources
from alenv.utils.files import hash_file, hash_json

_SITE_DIRECTORY_NAMES = {"site-packages", "dist-packages"}
_BUILT_IN_AGENT_PREFIX = "alenv.agents."


def compute_version(*specs: ComponentSpec) -> str:
    """Return one hash of the source files and the parameters of all `specs`."""
    return hash_json([[hash_component_source(spec), spec.parameters] for spec in specs])


def hash_component_source(spec: ComponentSpec) -> str:
    """Return a hash of the modules and inputs of `spec`, independent of the installation path."""
    paths = sorted(_find_component_files(spec).items())
    return hash_json([_hash_content(name, path) for name, path in paths])


def hash_source_files(*specs: ComponentSpec) -> dict[str, str]:
    """Hash each module, input and user config of an agent and its parts.

    Args:
        *specs: The specifications of the agent and its parts.

    Returns:
        The hash of each file. The key is the relative path of a file in the working directory,
        and otherwise the module name or the declared path.
    """
    paths = {name: path for spec in specs for name, path in _find_component_files(spec).items()}
    for spec in specs:
        source = list_config_sources("agent").get(spec.name)
        if isinstance(source, Path) and not source.is_absolute():  # only user configs are relative
            paths[str(source)] = source
    return {_get_file_key(name, path): _hash_content(name, path) for name, path in paths.items()}


def hash_input_files(patterns: Iterable[Any]) -> dict[str, str]:
    """Return the hash of each file that `patterns` (files, directories or globs) match."""
    return {name: _hash_content(name, path) for name, path in _expand_patterns(patterns).items()}


def find_changed_file(file_hashes: Mapping[str, str]) -> str | None:
    """Find a local file that has changed since it was hashed, without importing anything.

    Args:
        file_hashes: A result of `hash_source_files`. Keys that are not local files are skipped.

    Returns:
        The path of the first changed file, or None.
    """
    for name, expected_hash in file_hashes.items():
        if os.path.isfile(name) and _hash_content(name, Path(name)) != expected_hash:
            return name
    return None


def _find_component_files(spec: ComponentSpec) -> dict[str, Path]:
    """Find the target's modules, the files that its parameters name, and its `inputs`."""
    strings = (value for value in spec.parameters.values() if isinstance(value, str))
    parameter_paths = {text: Path(text).absolute() for text in strings if os.path.isfile(text)}
    inputs = getattr(spec.load_target(), "inputs", ())
    patterns = [inputs] if isinstance(inputs, str | Path) else inputs
    module_paths = _find_local_modules(spec.target.rpartition(".")[0])
    input_paths = _expand_patterns(patterns if isinstance(patterns, list | tuple) else ())
    data_paths = parameter_paths | input_paths
    return module_paths | {name: path for name, path in data_paths.items() if path.suffix != ".log"}


def _find_local_modules(root_module: str) -> dict[str, Path]:
    """Find `root_module` and, transitively, the local modules that define its globals."""
    module_paths: dict[str, Path] = {}
    stack = [root_module]
    while stack:
        name = stack.pop()
        file = getattr(sys.modules.get(name), "__file__", None)
        if name not in module_paths and file and _is_local_module(name, Path(file), root_module):
            module_paths[name] = Path(file)
            for value in vars(sys.modules[name]).values():
                attribute = "__name__" if isinstance(value, ModuleType) else "__module__"
                stack.append(str(getattr(value, attribute, "")))
    return module_paths


def _is_local_module(name: str, path: Path, root_module: str) -> bool:
    """Return True for a built-in agent, an uninstalled module, or one in the root's package."""
    package = name.partition(".")[0]
    if package in ("alenv", "sklearn", "__main__"):
        return name.startswith(_BUILT_IN_AGENT_PREFIX)
    is_standard_library = path.is_relative_to(sysconfig.get_path("stdlib"))
    is_installed = is_standard_library or _SITE_DIRECTORY_NAMES & set(path.parts)
    return path.suffix == ".py" and (not is_installed or package == root_module.partition(".")[0])


def _expand_patterns(patterns: Iterable[Any]) -> dict[str, Path]:
    paths: dict[str, Path] = {}
    for pattern in map(os.path.expanduser, patterns):
        for match in [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True):
            candidates = (Path(match), *Path(match).rglob("*"))
            paths |= {str(path): path.absolute() for path in candidates if path.is_file()}
    return paths


def _hash_content(name: str, path: Path) -> str:
    """Hash a file, ignoring line endings in Python code and comments in built-in agents."""
    if path.suffix != ".py":
        return hash_file(path)
    if name.startswith(_BUILT_IN_AGENT_PREFIX):
        return hash_json(ast.unparse(ast.parse(path.read_bytes())))
    return hash_json(path.read_bytes().replace(b"\r\n", b"\n").hex())


def _get_file_key(name: str, path: Path) -> str:
    is_installed = name.startswith("alenv.") or _SITE_DIRECTORY_NAMES & set(path.parts)
    is_local = path.is_relative_to(Path.cwd()) and not is_installed
    return path.relative_to(Path.cwd()).as_posix() if is_local else name
