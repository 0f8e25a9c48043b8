"""Records the files that a user's code reads, through Python's audit events.

Reads are attributed to a module and accumulate over the life of the process, because a module may
read a file once, on import or on first use, and keep its content for every later job.
"""

import os
import site
import sys
import sysconfig
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from importlib.util import source_from_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from alenv.utils.files import get_data_directory, hash_file, hash_json

_SYSTEM_DIRECTORIES = ("/dev", "/proc", "/sys")
_NUMBA_CACHE_SUFFIXES = (".nbi", ".nbc")

_hashes_by_module: dict[str, dict[str, str | None]] = defaultdict(dict)
_active_logs: list["_AccessLog"] = []


class _AccessLog:
    def __init__(self) -> None:
        self.read_paths: set[str] = set()
        self.written_paths: set[str] = set()
        # Threads that are already running, such as the progress bar's, are not the user's.
        self.unrelated_threads = set(threading.enumerate()) - {threading.current_thread()}


@contextmanager
def track_reads(module_name: str) -> Iterator[None]:
    """Attribute to `module_name` the files and directories that are read within the block.

    A failed attempt to open a file counts as a read. Installed packages, alenv's own data, and
    files that the block also writes are excluded.
    """
    _install_audit_hook()
    _active_logs.append(log := _AccessLog())
    try:
        yield
    finally:
        _active_logs.remove(log)
        excluded_prefixes = _list_excluded_prefixes()
        # The import system lists its search path, whose content changes with every new result.
        search_paths = {os.path.abspath(entry) for entry in sys.path}
        for path in log.read_paths - log.written_paths - search_paths:
            if not f"{path}{os.sep}".startswith(excluded_prefixes):
                _hashes_by_module[module_name][path] = hash_path(path)


def import_tracked_module(module_name: str) -> ModuleType:
    """Import a module. If its code runs, what it reads replaces the reads attributed to it."""
    if module_name in sys.modules or module_name.startswith("alenv."):
        return import_module(module_name)
    _hashes_by_module.pop(module_name, None)
    with track_reads(module_name):
        return import_module(module_name)


def get_read_hashes(module_names: Iterable[str]) -> dict[str, str | None]:
    """Return, by absolute path, the `hash_path` at the last read of all that the modules read."""
    return {
        path: path_hash
        for module_name in module_names
        for path, path_hash in _hashes_by_module[module_name].items()
    }


def hash_path(path: str) -> str | None:
    """Hash a regular file's content or a directory's names. Return None for anything else."""
    with suppress(OSError):
        if os.path.isdir(path):
            return hash_json(sorted(os.listdir(path)))
        if os.path.isfile(path):
            return hash_file(Path(path))
    return None


@cache
def _install_audit_hook() -> None:
    sys.addaudithook(_handle_audit_event)  # a hook cannot be removed


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if not _active_logs or event not in ("open", "os.listdir", "os.scandir"):
        return
    log, location = _active_logs[-1], arguments[0] or os.curdir
    if isinstance(location, int) or threading.current_thread() in log.unrelated_threads:
        return
    path = os.path.abspath(os.fsdecode(location))
    if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
        log.written_paths.add(path)
    elif "__pycache__" not in path and not path.endswith(_NUMBA_CACHE_SUFFIXES):
        log.read_paths.add(path)
    elif path.endswith(".pyc"):
        with suppress(ValueError):
            log.read_paths.add(source_from_cache(path))


def _list_excluded_prefixes() -> tuple[str, ...]:
    directories: list[str | Path] = [
        *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")),
        site.getusersitepackages(),
        Path(__file__).parents[1],
        get_data_directory(),
        *_SYSTEM_DIRECTORIES,
    ]
    return tuple(f"{os.path.abspath(directory)}{os.sep}" for directory in directories)
