"""The options that all kinds of task preparation share."""

from collections.abc import Sequence
from dataclasses import dataclass

from alenv.features.extractors import Extractor


@dataclass(frozen=True)
class PrepareOptions:
    """The settings of a preparation, other than its input files.

    Attributes:
        extractor: The feature extractor.
        replace: Whether a stored task with the same name and different data may be overwritten.
        find: The phrases of a query task's description.
        grid: The rows and columns of a fixation task's cells, or None for the default.
        regions: Whether to prepare a public dataset's region task, and not its image-query tasks.
    """

    extractor: Extractor
    replace: bool = False
    find: Sequence[str] = ()
    grid: tuple[int, int] | None = None
    regions: bool = False

    def format_name_suffix(self, default_features: str) -> str:
        """Return the task name suffix, such as "-dinov2", which is empty for `default_features`."""
        name = self.extractor.name
        return "" if name == default_features else "-" + name.rpartition(".")[2].lower()

    @property
    def forces_rewrite(self) -> bool:
        """Whether to rewrite a task that is already stored with the expected fingerprint.

        A user's extractor can depend on weights or variables that the fingerprint does not cover.
        """
        return self.replace or not self.extractor.is_built_in
