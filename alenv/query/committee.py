"""Committees of classifiers, fitted on bootstrap samples or on sensor views."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from alenv.agent import Observation
from alenv.errors import Unfit, validate_choice
from alenv.kernels.linear_model import LinearModel
from alenv.labels import has_multiple_classes, is_positive
from alenv.query import disagreement
from alenv.query.incremental import RidgeTrainer
from alenv.query.learners import (
    WarmStartTrainer,
    compute_class_probabilities,
    compute_logits,
    is_linear,
)
from alenv.query.logistic import compute_sigmoid
from alenv.query.observation import get_revealed
from alenv.query.problem import QueryProblem
from alenv.query.ridge import RidgeSums, compute_softmax, is_ridge

# inputs [patches, inputs] -> log-odds [patches], or probabilities [classes, patches]
Member = Callable[[np.ndarray], np.ndarray]


class Committee:
    """Fitted binary classifiers that score the patches of a pool.

    Each method takes the `images` and `patches` of `QueryProblem.read_features`. In the shape of
    its result, "..." is [images, patches], or the broadcast shape of both if `patches` is set.

    Args:
        problem: The pool.
        members: A `LinearModel` with one output for each member, which is applied in one matrix
            product, or a function from inputs to log-odds for each member.
    """

    def __init__(self, problem: QueryProblem, members: LinearModel | Sequence[Member]) -> None:
        self.problem = problem
        if isinstance(members, LinearModel):
            self._predict = problem.make_predictor(members)
        else:
            self._members = members
            self._predict = self._apply_members

    def compute_logits(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return the log-odds of the positive class, of shape [members, ...]."""
        return self._predict(images, patches)

    def compute_probabilities(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return the probability of each class, of shape [members, classes, ...]."""
        logits = self.compute_logits(images, patches)
        return compute_sigmoid(np.stack([-logits, logits], axis=1))

    def compute_class_scores(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return the probabilities, or the raw outputs of `Ridge`: [members, classes, ...]."""
        return self.compute_probabilities(images, patches)

    def compute_margins(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return the first member's best class score minus its second best, of shape [...]."""
        return np.tanh(abs(self.compute_logits(images, patches)[0]) / 2)

    def compute_entropy(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return the entropy of the first member's prediction, of shape [...]."""
        return disagreement.compute_logit_entropy(self.compute_logits(images, patches)[0])

    def compute_disagreement(self, name: str, images: Any, patches: Any = None) -> np.ndarray:
        """Return the members' disagreement, "kl" or "vote_entropy", of shape [...]."""
        return disagreement.get_disagreement_measure(name)(self.compute_logits(images, patches))

    def _apply_members(self, images: Any, patches: Any = None) -> np.ndarray:
        if patches is None:
            inputs = self.problem.inputs(images)
        else:
            inputs = self.problem.get_patch_inputs(images, patches, np.float64)
        rows = inputs.reshape(-1, inputs.shape[-1])
        outputs = np.array([member(rows) for member in self._members], np.float32)
        return outputs.reshape(*outputs.shape[:-1], *inputs.shape[:-1])


class MulticlassCommittee(Committee):
    """A committee whose members are functions from inputs to the probability of each class."""

    def compute_logits(self, images: Any, patches: Any = None) -> np.ndarray:
        """Raise `Unfit`, because the log-odds of an obstacle exist only in image query."""
        raise Unfit("compute_logits requires a binary task; use compute_probabilities")

    def compute_probabilities(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return [members, classes, ...]. A class that a member was not fitted on has 0."""
        return self._predict(images, patches)

    def compute_margins(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return the first member's best class score minus its second best, of shape [...]."""
        return disagreement.find_top_two(self._compute_ranking_scores(images, patches)[0])[1]

    def compute_entropy(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return the entropy of the first member's prediction, of shape [...]."""
        return disagreement.compute_class_entropy(self.compute_probabilities(images, patches)[0])

    def compute_disagreement(self, name: str, images: Any, patches: Any = None) -> np.ndarray:
        """Return the members' disagreement, "kl" or "vote_entropy", of shape [...]."""
        if validate_choice("disagreement", name, ("kl", "vote_entropy")) == "kl":
            probabilities = self.compute_probabilities(images, patches)
            return disagreement.compute_class_kl_to_mean(probabilities)
        scores = self._compute_ranking_scores(images, patches)
        return disagreement.compute_class_vote_entropy(scores)

    def _compute_ranking_scores(self, images: Any, patches: Any) -> np.ndarray:
        """Return class scores in which no class that a member lacks outranks one that it has."""
        return self.compute_probabilities(images, patches)


class RidgeCommittee(MulticlassCommittee):
    """A committee of `Ridge` models, which is applied to the stored features in one matrix product.

    Args:
        problem: The pool.
        models: The model of each member, with one output for each class.
        temperature: The divisor of the outputs in the softmax.
    """

    def __init__(
        self, problem: QueryProblem, models: Sequence[LinearModel], temperature: float
    ) -> None:
        coefficients = np.array([model.coefficients for model in models])
        self._has_class, self._temperature = coefficients.any(axis=2), temperature
        super().__init__(problem, LinearModel.from_coefficients(coefficients[self._has_class]))

    def compute_class_scores(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return the outputs, which sum to 1 over the classes: [members, classes, ...]."""
        return self._compute_outputs(images, patches, 0)

    def compute_probabilities(self, images: Any, patches: Any = None) -> np.ndarray:
        """Return [members, classes, ...]. A class that a member was not fitted on has 0."""
        logits = self._compute_ranking_scores(images, patches)
        logits *= np.float32(1 / self._temperature)
        return compute_softmax(logits, axis=1)

    def _compute_ranking_scores(self, images: Any, patches: Any) -> np.ndarray:
        return self._compute_outputs(images, patches, -np.inf)

    def _compute_outputs(self, images: Any, patches: Any, fill_value: float) -> np.ndarray:
        outputs = self._predict(images, patches)
        shape = (*self._has_class.shape, *outputs.shape[1:])
        if self._has_class.all():
            return outputs.reshape(shape)
        scores = np.full(shape, fill_value, np.float32)
        scores[self._has_class] = outputs
        return scores


class Trainer:
    """Fits committees during an episode. Each linear fit starts from the previous solution.

    In every method, `inputs` and `labels` are the result of `problem.labelled`, and `labels` must
    contain at least two classes.

    Args:
        problem: The pool and its learner.
    """

    def __init__(self, problem: QueryProblem) -> None:
        self.problem = problem
        self._view_trainers: dict[tuple[int, ...], WarmStartTrainer] = {}
        self._mean_bagged_model: LinearModel | None = None
        self._ridge = RidgeTrainer(problem) if is_ridge(problem.make_learner()) else None

    @property
    def sums(self) -> RidgeSums | None:
        """The sums of the last `fit_observed`, or None if the learner is not `Ridge`."""
        return None if self._ridge is None else self._ridge.sums

    def fit_observed(self, observation: Observation) -> Committee:
        """Fit the learner on all revealed labels. `Ridge` reads only the picks that are new."""
        if self._ridge is None:
            return self.fit_single(*self.problem.labelled(observation, np.float32))
        return self._make_ridge_committee([self._ridge.fit(*get_revealed(observation))])

    def fit_single(self, inputs: np.ndarray, labels: np.ndarray) -> Committee:
        """Fit the learner on all columns, as a committee with one member."""
        return self.fit_views(inputs, labels, [range(inputs.shape[1])])

    def fit_views(
        self, inputs: np.ndarray, labels: np.ndarray, views: Sequence[Sequence[int]]
    ) -> Committee:
        """Fit one member on the input columns of each of `views`."""
        view_columns = [list(view) for view in views]
        models = [self._fit_view(inputs, labels, columns) for columns in view_columns]
        if not isinstance(models[0], LinearModel):
            return self._make_committee(list(map(self._make_member, models, view_columns)))
        coefficients = np.zeros((len(models), models[0].output_count, inputs.shape[1] + 1))
        for member_coefficients, model, columns in zip(coefficients, models, view_columns):
            member_coefficients[:, [*columns, -1]] = model.coefficients
        if self._ridge:
            return self._make_ridge_committee([*map(LinearModel.from_coefficients, coefficients)])
        return Committee(self.problem, LinearModel.from_coefficients(coefficients))

    def fit_bagged(self, inputs: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> Committee:
        """Fit one member on each bootstrap sample.

        A member whose sample has one class predicts that class for every patch. In a binary
        problem, it predicts the sample's log-odds, with a pseudocount of 0.5 for each class.

        Args:
            inputs: Shape [patches, inputs].
            labels: Shape [patches].
            counts: The multiplicity of each patch in each sample, of shape [members, patches].
        """
        if self._ridge:
            models = [self._ridge.fit_rows(inputs, labels, row) for row in counts]
            return self._make_ridge_committee(models)
        positive_counts = counts @ is_positive(labels).astype(counts.dtype)
        sample_sizes = counts.sum(axis=1)
        base_logits = np.log((positive_counts + 0.5) / (sample_sizes - positive_counts + 0.5))
        learner = self.problem.make_learner()
        if not is_linear(learner):
            samples = (np.repeat(np.arange(len(labels)), row.astype(int)) for row in counts)
            members = [
                self._fit_bagged_member(inputs[sample], labels[sample], base_logit)
                for sample, base_logit in zip(samples, base_logits)
            ]
            return self._make_committee(members)
        coefficients = np.zeros((len(counts), inputs.shape[1] + 1))
        coefficients[:, -1] = base_logits
        can_fit = (positive_counts > 0) & (positive_counts < sample_sizes)
        if can_fit.any():
            model = learner.fit_linear(inputs, labels, counts[can_fit], self._mean_bagged_model)
            coefficients[can_fit] = model.coefficients
            mean_coefficients = coefficients[can_fit].mean(axis=0)
            self._mean_bagged_model = LinearModel.from_coefficients(mean_coefficients)
        return Committee(self.problem, LinearModel.from_coefficients(coefficients))

    def _fit_view(self, inputs: np.ndarray, labels: np.ndarray, columns: list[int]) -> Any:
        if self._ridge:
            return self._ridge.fit_rows(inputs[:, columns], labels)
        key = tuple(columns)
        if key not in self._view_trainers:
            self._view_trainers[key] = WarmStartTrainer(self.problem.make_learner)
        has_all_columns = key == tuple(range(inputs.shape[1]))
        return self._view_trainers[key].fit(
            inputs if has_all_columns else inputs[:, columns], labels
        )

    def _fit_bagged_member(
        self, inputs: np.ndarray, labels: np.ndarray, base_logit: float
    ) -> Member:
        if has_multiple_classes(labels):
            return self._make_member(self.problem.make_learner().fit(inputs, labels), np.s_[:])
        if self.problem.is_binary:
            return lambda rows: np.full(len(rows), base_logit)
        is_sampled = np.arange(self.problem.label_schema.class_count) == labels[0]
        return lambda rows: np.repeat(is_sampled[:, None], len(rows), axis=1)

    def _make_member(self, model: Any, columns: Any) -> Member:
        if self.problem.is_binary:
            return lambda inputs: compute_logits(model, inputs[:, columns])
        class_count = self.problem.label_schema.class_count
        return lambda inputs: compute_class_probabilities(model, inputs[:, columns], class_count)

    def _make_committee(self, members: Sequence[Member]) -> Committee:
        committee_class = Committee if self.problem.is_binary else MulticlassCommittee
        return committee_class(self.problem, members)

    def _make_ridge_committee(self, models: Sequence[LinearModel]) -> Committee:
        return RidgeCommittee(self.problem, models, self.problem.make_learner().temperature)


def draw_bootstrap_counts(
    member_count: int, patch_count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw `member_count` bootstrap samples of `patch_count` patches.

    Returns:
        The multiplicity of each patch in each sample, of shape [members, patches], in float32.
    """
    samples = rng.integers(patch_count, size=(member_count, patch_count))
    return np.array([np.bincount(sample, minlength=patch_count) for sample in samples], np.float32)
