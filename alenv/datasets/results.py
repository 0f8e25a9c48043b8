"""The results of task preparation, which the command line formats."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, Self, TypeVar

from alenv.annotations.account import AnnotationAccount
from alenv.annotations.diagnostics import AnnotationWarning
from alenv.annotations.labeling import LabeledDrive
from alenv.media.account import InputAccount, build_input_account


@dataclass(frozen=True)
class QueryTaskSummary:
    """The size of a prepared query task. A frame is positive if it has an obstacle patch.

    Attributes:
        name: The name under which the task is stored.
        pool_count: The number of pool frames.
        positive_pool_count: The number of positive pool frames.
        test_count: The number of test frames.
        positive_test_count: The number of positive test frames.
        positive_patch_fraction: The fraction of the pool's patches that are obstacles.
        duplicate_count: The number of frames excluded from the pool as copies of test frames.
    """

    name: str
    pool_count: int
    positive_pool_count: int
    test_count: int
    positive_test_count: int
    positive_patch_fraction: float
    duplicate_count: int = 0


@dataclass(frozen=True)
class RegionTaskSummary:
    """The size of a prepared region task.

    Attributes:
        name: The name under which the task is stored.
        pool_count: The number of pool frames.
        test_count: The number of test frames.
        grid: The rows and columns of patches in a frame.
        pool_patch_counts: The number of pool patches that each class dominates, by class name.
        test_patch_counts: The same for the test frames.
        duplicate_count: The number of frames excluded from the pool as copies of test frames.
    """

    name: str
    pool_count: int
    test_count: int
    grid: tuple[int, int]
    pool_patch_counts: Mapping[str, int]
    test_patch_counts: Mapping[str, int]
    duplicate_count: int = 0


@dataclass(frozen=True)
class SceneTaskSummary:
    """The size of a prepared scene classification task.

    Attributes:
        name: The name under which the task is stored.
        class_sizes: The number of scenes in each class, by class name.
        class_sample_size: The number of scenes that a seed samples from each class, or None if
            every seed uses every scene.
    """

    name: str
    class_sizes: Mapping[str, int]
    class_sample_size: int | None


@dataclass(frozen=True)
class SearchFrameCounts:
    """The classes of the frames from which a search task is sampled.

    Attributes:
        total: The number of input frames.
        positive: The number of frames with an obstacle cell.
        negative: The number of frames with a free cell and no obstacle pixel.
        below_cover: The number of frames excluded because they have obstacle pixels, but too few
            in any one cell.
    """

    total: int
    positive: int
    negative: int
    below_cover: int


@dataclass(frozen=True)
class SearchTaskSummary:
    """The size of a prepared search task.

    Attributes:
        name: The name under which the task is stored.
        frame_count: The number of stored frames, of which half are positive.
        group_count: The number of groups of similar frames. A group is never split between folds.
        input_counts: The classes of the input frames.
    """

    name: str
    frame_count: int
    group_count: int
    input_counts: SearchFrameCounts


TaskSummary = QueryTaskSummary | RegionTaskSummary | SceneTaskSummary | SearchTaskSummary
SummaryT_co = TypeVar("SummaryT_co", bound=TaskSummary, covariant=True)


@dataclass(frozen=True)
class PrepareResult(Generic[SummaryT_co]):
    """The outcome of preparing one dataset.

    Attributes:
        tasks: The tasks that are now stored, including those that were already up to date.
        skipped_tasks: The names of the tasks whose test frames lack one of the classes.
        unclassified_paths: The images that were excluded for being in no class directory.
        warnings: The warnings from reading the annotations.
        unpinned_dataset: The name of the public dataset, if its files differ from the pinned ones.
        input_account: What became of each of the user's image files and pages.
        annotation_account: What became of each of the user's annotation files and shapes.
    """

    tasks: Sequence[SummaryT_co]
    skipped_tasks: Sequence[str] = ()
    unclassified_paths: Sequence[Path] = ()
    warnings: Sequence[AnnotationWarning] = ()
    unpinned_dataset: str | None = None
    input_account: InputAccount | None = None
    annotation_account: AnnotationAccount | None = None

    def add_accounts(self, drive: LabeledDrive, image_locations: Sequence[str]) -> Self:
        """Return a copy with the warnings and accounts of `drive`, found at `image_locations`."""
        frames = [labeled.frame for labeled in (*drive.pool, *drive.test)]
        return replace(
            self,
            warnings=drive.warnings,
            input_account=build_input_account(image_locations, frames),
            annotation_account=drive.account,
        )
