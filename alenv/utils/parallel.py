"""A parallel map over worker processes, and progress reporting."""

import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from operator import length_hint
from typing import Any, TypeVar

from joblib import Parallel, delayed, parallel_config
from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")

LOG_INTERVAL_SECONDS = 20.0  # between progress lines when standard error is not a terminal
_MIN_PARALLEL_BATCH_COUNT = 8  # with fewer batches, starting workers costs more than it saves


class _Progress(Progress):
    """A progress bar that prints a periodic line instead when standard error is not a terminal."""

    def __init__(self) -> None:
        console = Console(stderr=True)
        console.quiet = not console.is_terminal
        columns = (*Progress.get_default_columns(), MofNCompleteColumn())
        super().__init__(*columns, console=console, transient=True, disable=console.quiet)
        self._last_log_time = time.monotonic()

    def advance(self, task_id: Any, advance: float = 1) -> None:
        super().advance(task_id, advance)
        if self.disable and time.monotonic() - self._last_log_time >= LOG_INTERVAL_SECONDS:
            self._last_log_time = time.monotonic()
            task = self._tasks[task_id]
            total = f" of {task.total:,.0f}" if task.total else ""
            print(f"{task.description}: {task.completed:,.0f}{total}", file=sys.stderr, flush=True)


def create_progress_bar() -> Progress:
    """Create a transient progress bar on standard error. Update it with `advance`."""
    return _Progress()


def track_progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items` while showing progress.

    Args:
        items: Any iterable.
        description: The bar's label, shown literally.
        total: The number of items, if `items` has no length.
    """
    with create_progress_bar() as bar:
        task_id = bar.add_task(escape(description), total=total or length_hint(items) or None)
        for item in items:
            yield item
            bar.advance(task_id)


def map_parallel(
    function: Callable[[Any], T],
    items: Iterable[Any],
    description: str,
    worker_count: int = -1,
    batch_size: int = 8,
    item_count: int | None = None,
) -> Iterator[T]:
    """Apply `function` to `items` in worker processes, with progress and bounded memory.

    Args:
        function: A picklable function of one item.
        items: The items, which are consumed lazily.
        description: The progress bar's label.
        worker_count: The number of processes, or -1 for one on each core.
        batch_size: The number of items sent to a worker at a time.
        item_count: The number of items, if `items` has no length.

    Returns:
        The results, in the order of `items`.
    """
    item_count = item_count or length_hint(items)
    if item_count < _MIN_PARALLEL_BATCH_COUNT * batch_size:
        worker_count = 1
    directory = os.getcwd()  # noqa: PTH109
    with parallel_config("loky", inner_max_num_threads=1, initializer=start_parent_watchdog):
        parallel = Parallel(worker_count, return_as="generator", batch_size=batch_size)
        results = parallel(delayed(_call_in_directory)(directory, function, item) for item in items)
    return track_progress(results, description, item_count)


def start_parent_watchdog() -> None:
    """Start a thread that exits this worker process when its parent exits or is killed."""

    def wait_for_parent_exit(parent_pid: int) -> None:
        if sys.platform == "win32":  # there, getppid() keeps returning the id of a dead parent
            multiprocessing.parent_process().join()
        else:  # loky gives POSIX workers no sentinel to join
            while os.getppid() == parent_pid:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=wait_for_parent_exit, args=[os.getppid()], daemon=True).start()


def _call_in_directory(directory: str, function: Callable[[Any], T], item: Any) -> T:
    os.chdir(directory)  # workers are reused, and the caller's working directory may have changed
    return function(item)
