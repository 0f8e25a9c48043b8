"""Device selection, and how feature extraction is parallelized on a device."""

from typing import NamedTuple

from alenv.errors import import_extra

_ACCELERATOR_BATCH_SIZE = 16


class ExecutionPlan(NamedTuple):
    """How frames are distributed for feature extraction. The default suits the CPU.

    Attributes:
        worker_count: The number of processes, or -1 for one on each core.
        batch_size: The number of frames passed to the extractor in one call.
    """

    worker_count: int = -1
    batch_size: int = 1


def select_device() -> str:
    """Return the first available torch device among "cuda", "mps" and "cpu"."""
    torch = import_extra("torch", "dinov2")
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


def make_execution_plan(device: str | None = None) -> ExecutionPlan:
    """Return the plan for running a network on `device`, which defaults to `select_device()`.

    One frame saturates a CPU core, whereas an accelerator needs batches and only one process.
    """
    if (device or select_device()) == "cpu":
        return ExecutionPlan()
    return ExecutionPlan(1, _ACCELERATOR_BATCH_SIZE)
