"""An adapter that runs a scikit-activeml pool strategy as a query agent.

The strategy receives the patches of the picks and of the candidates with the revealed labels, and
returns a utility for each patch of the legal candidates. In region query, the candidates are a
sample of at most 4,096 actions, and if an action is one patch, the strategy selects the batch.

Its classifier is equivalent to the environment's learner, and its ensemble is a bagging of that
classifier. Requires the `activeml` extra.
"""

import inspect
from typing import Any

import numpy as np

from alenv.agent import Observation, random_legal
from alenv.errors import AlenvError, import_extra, validate_choice
from alenv.parts.batch_agent import BatchAgent
from alenv.parts.candidates import CandidateSample
from alenv.parts.initial_agent import (
    InitialAgentFactory,
    create_initial_agent,
    get_initial_explanation,
)
from alenv.query.learners import is_linear
from alenv.query.observation import can_fit_learner, get_pick_labels, get_picks
from alenv.query.pooling import Pooling
from alenv.query.problem import QueryProblem

_ENSEMBLE_SIZE = 15
_MAX_ACTION_COUNT = 4096
_CLASSIFIER_ARGUMENTS = {"clf", "estimator", "ensemble"}  # of a strategy's `query` method


class ActiveMl(BatchAgent):
    """Selects the action with the highest pooled utility under a scikit-activeml strategy.

    Args:
        problem: The query problem.
        rng: The source of the strategy's seed, and of tie-breaking.
        strategy: The name of a class in `skactiveml.pool`.
        options: Keyword arguments for that class.
        pooling: How patch scores are pooled: "topk", "max" or "mean".
        k: The number of patches that "topk" averages.
        start: The agent that acts until two classes are labelled, if the strategy requires a
            classifier. For other strategies, the first action is random.

    Raises:
        AlenvError: If `strategy` is unknown, rejects `options`, or requires an argument that is
            not a classifier.
    """

    kind = ("query", "region")
    parts = ("start",)

    def __init__(
        self,
        problem: QueryProblem,
        rng: np.random.Generator,
        strategy: str = "UncertaintySampling",
        options: dict[str, Any] | None = None,
        pooling: str = "topk",
        k: int = 8,
        start: InitialAgentFactory = "scout",
    ) -> None:
        strategies = import_extra("skactiveml.pool", "activeml")
        super().__init__(problem, rng)
        self.pooling = Pooling(pooling, k)
        name = validate_choice("strategy", strategy, strategies.__all__)
        self.description = f"strategy={name} with options={options}"
        self.seed = int(rng.integers(2**31))
        try:
            self.strategy = getattr(strategies, name)(**(options or {}), random_state=self.seed)
        except TypeError as error:
            raise AlenvError(f"Cannot construct {self.description}: {error}") from error
        self.model_arguments = _list_required_arguments(self.strategy.query) - {"X", "y"}
        if unsupported := self.model_arguments - _CLASSIFIER_ARGUMENTS:
            raise AlenvError(
                f"strategy={name} requires {', '.join(sorted(unsupported))}; expected a strategy "
                "that requires only a classifier or an ensemble."
            )
        self.initial_agent = create_initial_agent(start, problem, rng)
        # In image query, every step uses the inputs of the whole pool.
        self.pool_inputs = problem.inputs(np.s_[:]) if problem.kind == "query" else None
        self.utilities: np.ndarray | None = None  # [images, patches]; NaN if not a candidate

    def is_initial_phase(self, observation: Observation) -> bool:
        """Return True if the strategy requires a classifier, and none can be fitted yet."""
        return bool(self.model_arguments) and not can_fit_learner(observation)

    def select_batch(self, observation: Observation, count: int) -> list[int]:
        """Return the strategy's batch of patches, or the actions with the best pooled utility."""
        problem, mask = self.problem, observation["action_mask"]
        if not len(get_picks(observation)):
            return [random_legal(mask, self.rng)]
        sample = CandidateSample.from_pool(
            problem, self.rng, mask, max_action_count=_MAX_ACTION_COUNT
        )
        is_single_patch = problem.kind == "region" and problem.action_patch_count == 1
        indices, self.utilities = self._run_strategy(
            observation, sample, count if is_single_patch else 1
        )
        if is_single_patch:
            return indices.tolist()
        utilities = self.utilities[sample.images, sample.patches]
        legal_utilities = utilities[mask[sample.actions] != 0].ravel()
        if np.isfinite(legal_utilities).mean() < 0.5 or _is_one_hot(legal_utilities):
            raise AlenvError(
                f"{self.description} scores too few patches for pooling; expected a finite "
                "utility for at least half of them."
            )
        scores = self.pooling(np.where(sample.is_padding, np.nan, utilities))
        return sample.select_top(scores, mask, self.rng, count)

    def explain(self, action: int) -> np.ndarray:
        """Return the last utility of each patch in the image of `action`."""
        if self.utilities is None:
            return get_initial_explanation(self.initial_agent, self.problem, action)
        return self.utilities[self.problem.get_action_images(action)]

    def _run_strategy(
        self, observation: Observation, sample: CandidateSample, batch_size: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the flat indices of the selected patches, and utilities as [images, patches]."""
        problem, shape = self.problem, self.problem.shape[:2]
        picked = np.ravel_multi_index(problem.get_action_patches(get_picks(observation)), shape)
        is_legal = observation["action_mask"][sample.actions] != 0
        candidates = np.unique(
            np.ravel_multi_index((sample.images, sample.patches), shape)[is_legal]
        )
        indices = np.union1d(picked, candidates)  # the pool's patch in each row of `inputs`
        if self.pool_inputs is None:
            inputs = problem.get_patch_inputs(*np.unravel_index(indices, shape))
        else:
            inputs = self.pool_inputs.reshape(len(indices), -1)
        labels, pick_labels = np.full(len(indices), np.nan), get_pick_labels(observation)
        labels[np.searchsorted(indices, picked[pick_labels >= 0])] = pick_labels[pick_labels >= 0]
        models = {name: self._create_model(name) for name in self.model_arguments}
        try:
            rows, row_utilities = self.strategy.query(
                inputs,
                labels,
                candidates=np.searchsorted(indices, candidates),
                batch_size=min(batch_size, len(candidates)),
                return_utilities=True,
                **models,
            )
        except (TypeError, NotImplementedError) as error:
            raise AlenvError(f"Cannot query {self.description}: {error}") from error
        utilities = np.full(shape, np.nan)
        utilities.flat[indices] = row_utilities[0]
        return indices[rows], utilities

    def _create_model(self, argument_name: str) -> Any:
        from skactiveml.classifier import SklearnClassifier
        from sklearn.ensemble import BaggingClassifier
        from sklearn.linear_model import LogisticRegression

        learner = self.problem.make_learner()
        if is_linear(learner):
            learner = LogisticRegression(C=learner.C, solver="newton-cholesky")
        if argument_name == "ensemble":
            learner = BaggingClassifier(learner, _ENSEMBLE_SIZE, random_state=self.seed)
        classes = list(range(self.problem.label_schema.class_count))
        return SklearnClassifier(learner, classes=classes, random_state=self.seed)


def _list_required_arguments(function: Any) -> set[str]:
    return {
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
    }


def _is_one_hot(utilities: np.ndarray) -> bool:
    """Return True if `utilities` only flags the one patch that the strategy would query."""
    return len(utilities) > 2 and np.count_nonzero(utilities != np.median(utilities)) == 1
