"""The registry of metrics that environments report and that suites rank by."""

from dataclasses import dataclass
from math import inf

NET = "net"  # accuracy at the end of an episode, minus the cost of its steps


@dataclass(frozen=True)
class MetricSpec:
    """The declaration of one metric. Higher values are better.

    Attributes:
        name: The key in `info`, in records and in suite files.
        title: The full name, for axis labels and sentences.
        short_title: The abbreviated name, for column headers.
        base_metric: The metric that this one is computed from when a record is read, or None if
            records store this metric itself.
        bounds: The lowest and the highest possible value.
    """

    name: str
    title: str
    short_title: str
    base_metric: str | None = None
    bounds: tuple[float, float] = (0.0, 1.0)

    @property
    def stored_metric(self) -> str:
        """The name of the metric that records store and that learning curves show."""
        return self.base_metric or self.name


METRICS = {
    metric.name: metric
    for metric in (
        MetricSpec("auc", "AUC", "AUC"),
        MetricSpec("ap", "average precision", "AP"),
        MetricSpec("accuracy", "accuracy", "accuracy"),
        MetricSpec(NET, "net score", "net score", base_metric="accuracy", bounds=(-inf, 1.0)),
        MetricSpec("miou", "mIoU", "mIoU"),
        MetricSpec("balanced_accuracy", "balanced accuracy", "balanced accuracy"),
    )
}
