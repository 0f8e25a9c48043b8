"""`offered.json`: the frames of each round, and the detector's metrics after each new label set."""

from pathlib import Path

import msgspec
from msgspec import Struct, field

from alenv.detection.output_directory import HISTORY_FILE, read_struct, write_struct
from alenv.errors import AlenvError
from alenv.utils.files import read_json

_FORMAT_VERSION = 2


class OfferedFrame(Struct):
    """A frame that a round offered for labelling.

    Attributes:
        frame_id: The digest of an image file, or of a video and a frame number.
        copy_path: The frame's copy, relative to the output directory. Format 1 made no copies.
    """

    frame_id: str = field(name="id")
    copy_path: str = field(name="copy", default="")


class Round(Struct):
    """One round.

    Attributes:
        offers: The frames, in the order of selection.
        is_reverted: True if `--again` reverted the round. It stays in the history because its
            copies may still be labelled.
    """

    offers: list[OfferedFrame]
    is_reverted: bool = field(name="taken_back", default=False)


class DetectorProgress(Struct):
    """The metrics of one detector. A metric is None if there were too few labels to compute it.

    Attributes:
        labeled_frame_count: The number of training frames.
        obstacle_frame_count: The number of training frames with an obstacle.
        changed_fraction: The Jaccard distance between the patches that this detector flags and
            those that the previous one flags. None unless both pass validation.
        auc: The cross-validated area under the ROC curve.
        ap: The cross-validated average precision.
    """

    labeled_frame_count: int = field(name="labelled")
    obstacle_frame_count: int = field(name="with_obstacle")
    changed_fraction: float | None = field(name="changed", default=None)
    auc: float | None = None
    ap: float | None = None


class History(Struct):
    """The content of `offered.json`.

    Attributes:
        rounds: Every round, including reverted ones, oldest first.
        progress: The metrics of every detector, oldest first.
    """

    rounds: list[Round] = []
    progress: list[DetectorProgress] = []

    @property
    def active_rounds(self) -> list[Round]:
        """The rounds that are not reverted."""
        return [round_ for round_ in self.rounds if not round_.is_reverted]

    @property
    def offered_frame_ids(self) -> list[str]:
        """The frame ids of the active rounds, in order."""
        return [offer.frame_id for round_ in self.active_rounds for offer in round_.offers]

    @property
    def all_frame_ids(self) -> set[str]:
        """The frame ids of every round, including reverted rounds."""
        return {offer.frame_id for round_ in self.rounds for offer in round_.offers}

    @property
    def frame_ids_by_copy_path(self) -> dict[str, str]:
        """The frame id of each copy that any round wrote, including reverted rounds."""
        offers = (offer for round_ in self.rounds for offer in round_.offers)
        return {offer.copy_path: offer.frame_id for offer in offers if offer.copy_path}

    def revert_last_round(self) -> None:
        """Mark the last active round as reverted, if there is one."""
        if active_rounds := self.active_rounds:
            active_rounds[-1].is_reverted = True

    @classmethod
    def from_directory(cls, output_directory: Path) -> "History":
        """Read the history in format 1 or 2. Without a file, the history is empty.

        Raises:
            AlenvError: If the file is invalid.
        """
        path = output_directory / HISTORY_FILE
        if not path.exists():
            return cls()
        content = read_json(path)
        if isinstance(content, dict) and "format" in content:
            return read_struct(path, cls, _FORMAT_VERSION)
        try:  # format 1 is a bare list of each round's frame ids
            rounds = msgspec.convert(content, list[list[str]])
        except msgspec.ValidationError as error:
            raise AlenvError(
                f"{path} is not a list of rounds ({error}). Restore it, or delete it to restart."
            ) from None
        return cls([Round(list(map(OfferedFrame, frame_ids))) for frame_ids in rounds])

    def write_json(self, directory: Path) -> None:
        """Write `offered.json` into `directory`."""
        write_struct(directory / HISTORY_FILE, self, _FORMAT_VERSION)
