"""What should I look at next? Environments, agents and a leaderboard for active perception."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from alenv.agent import masked_argmax as masked_argmax
    from alenv.agent import random_legal as random_legal
    from alenv.detection.detector import load_detector as load_detector
    from alenv.errors import AlenvError as AlenvError
    from alenv.errors import Unfit as Unfit
    from alenv.evaluation.evaluate import evaluate as evaluate
    from alenv.query.pooling import Pooling as Pooling
    from alenv.records.store import load_results as load_results
    from alenv.tasks.fixation_task import FixationTask as FixationTask
    from alenv.tasks.loading import load_task as load_task
    from alenv.tasks.loading import save_task as save_task
    from alenv.tasks.query_task import QueryTask as QueryTask
    from alenv.tasks.region_task import RegionTask as RegionTask

# Each export is imported on first access, which keeps the command line's start-up short.
_EXPORT_MODULES = {
    "AlenvError": "errors",
    "FixationTask": "tasks.fixation_task",
    "Pooling": "query.pooling",
    "QueryTask": "tasks.query_task",
    "RegionTask": "tasks.region_task",
    "Unfit": "errors",
    "evaluate": "evaluation.evaluate",
    "load_detector": "detection.detector",
    "load_results": "records.store",
    "load_task": "tasks.loading",
    "masked_argmax": "agent",
    "random_legal": "agent",
    "save_task": "tasks.loading",
}
__all__ = list(_EXPORT_MODULES)

gymnasium.register("alenv/ImageQuery-v0", "alenv.query.env:ImageQueryEnv")
gymnasium.register(
    # Under ImageQuery-v0, a vector entry point would make `make_vec` reject `wrappers`.
    "alenv/ImageQueryVector-v0",
    "alenv.query.env:ImageQueryEnv",
    vector_entry_point="alenv.query.vector_env:ImageQueryVectorEnv",
)
gymnasium.register("alenv/RegionQuery-v0", "alenv.region.env:RegionQueryEnv")
gymnasium.register(
    "alenv/Fixation-v0",
    "alenv.fixation.env:FixationEnv",
    vector_entry_point="alenv.fixation.vector_env:FixationVectorEnv",
)


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module 'alenv' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"alenv.{_EXPORT_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
