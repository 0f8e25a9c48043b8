"""The meaning of label values: class indices, the ignore index, and the binary schema."""

from dataclasses import dataclass
from typing import Any

import numpy as np

IGNORE = -1  # label of a pixel or patch that is excluded from training and scoring


@dataclass(frozen=True)
class LabelSchema:
    """The classes of a task. A label is an index into `class_names`, or `ignore_index`.

    Attributes:
        class_names: The name of each class, in index order.
        ignore_index: The label that marks an entry as having no class.
    """

    class_names: tuple[str, ...]
    ignore_index: int = IGNORE

    @property
    def class_count(self) -> int:
        """The number of classes."""
        return len(self.class_names)

    @property
    def dtype(self) -> np.dtype:
        """The smallest signed integer type that holds every label."""
        return np.min_scalar_type(-max(self.class_count, abs(self.ignore_index)))

    def count_labels(self, labels: np.ndarray) -> np.ndarray:
        """Count the labels of each class. Negative labels belong to no class.

        Args:
            labels: Integer labels of any shape.

        Returns:
            Counts of shape [classes].
        """
        return np.bincount(labels[labels >= 0], minlength=self.class_count)


BINARY_SCHEMA = LabelSchema(("free", "obstacle"))
NEGATIVE, POSITIVE = range(BINARY_SCHEMA.class_count)


def is_positive(labels: Any) -> Any:
    """Return a boolean mask, shaped like `labels`, of the obstacle class of `BINARY_SCHEMA`."""
    return labels == POSITIVE


def has_multiple_classes(labels: np.ndarray) -> bool:
    """Return True if `labels` contains at least two classes, which fitting a classifier requires.

    Args:
        labels: Integer labels of any shape. Negative labels belong to no class.
    """
    largest = labels.max(initial=IGNORE)
    return bool(((labels >= 0) & (labels < largest)).any())
