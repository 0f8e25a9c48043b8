"""The file layouts and test splits of the public drives. conf/dataset names one function for each.

Each function takes the paths of all the dataset's files, in the official layout or in that of the
pinned copy, and returns a `DriveSplit`. It raises `AlenvError` if a frame lacks a required file.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import NamedTuple

from natsort import natsorted

from alenv.annotations.formats.mask_images import MaskAnnotation
from alenv.annotations.labeled_frames import LabeledFrame
from alenv.datasets.mask_encodings import SuimMask, TrashCanMask
from alenv.errors import AlenvError
from alenv.media.image_files import ImageFileFrame
from alenv.utils.files import read_json, read_text

_CHINA_STANDARD_TIME = timezone(timedelta(hours=8))


class DriveSplit(NamedTuple):
    """The frames of a public drive.

    Attributes:
        pool: The frames from which the pools are drawn.
        test: The test frames.
        unused: The frames that only search tasks use.
    """

    pool: list[LabeledFrame]
    test: list[LabeledFrame]
    unused: Sequence[LabeledFrame] = ()


def split_ycor(paths: Sequence[Path]) -> DriveSplit:
    """Split `<id>/rgb.jpg` with `<id>/labels.png` by id. The official `valid` part is not used."""
    frames = {
        _parse_number(path.parent.name): _build_frame(path, path.with_name("labels.png"))
        for path in paths
        if path.name == "rgb.jpg" and path.parent.parent.name != "valid"
    }
    return _split_by_number(frames, range(412, 599))


def split_camvid(paths: Sequence[Path]) -> DriveSplit:
    """Split `<part>/<name>.png` with `<part>annot/<name>.png`. One whole drive is the test set."""
    frames = (
        _build_frame(path, _get_sibling_path(path, f"{path.parent.name}annot", ".png"))
        for path in sorted(paths, key=lambda path: path.name)
        if path.parent.name in ("train", "val", "test") and path.suffix == ".png"
    )
    return DriveSplit(*_partition_frames(frames, lambda path: path.name.startswith("Seq05VD")))


def split_msrs(paths: Sequence[Path]) -> DriveSplit:
    """Split `vi/<name>.png`, with `ir/<name>.png` and every `test/<name>.txt`, by id."""
    box_paths = defaultdict(list)
    for path in paths:
        if path.suffix == ".txt" and path.parent.name == "test":
            box_paths[path.stem].append(path)
    frames = {}
    for path in paths:
        if path.parent.name != "vi" or path.parent.parent.name == "train":
            continue
        if path.stem not in box_paths:
            raise AlenvError(
                f"{path} has no annotation file test/{path.stem}.txt. "
                "Pass the directory of the annotations as a second PATH."
            )
        infrared_path = _get_sibling_path(path, "ir", path.suffix)
        frame = _build_frame(path, *box_paths[path.stem], infrared=infrared_path)
        frames[_parse_number(path.stem)] = frame
    return _split_by_number(frames, range(1182, 10**6))


def split_potholes(paths: Sequence[Path]) -> DriveSplit:
    """Split `<id>_RAW.jpg` with `<id>_POTHOLE.png` by the state and highway in the id."""
    frames = sort_frames(
        _build_frame(path, path.with_name(path.name.replace("RAW.jpg", "POTHOLE.png")))
        for path in paths
        if path.name.endswith("_RAW.jpg")
    )
    remaining, test = _partition_frames(frames, lambda path: "_RS_386_" in path.name)
    unused, pool = _partition_frames(
        remaining, lambda path: bool(re.search("_DF_(080|251)_", path.name))
    )
    return DriveSplit(pool, test, unused)


def split_hituav(paths: Sequence[Path]) -> DriveSplit:
    """Split the Pascal VOC files in `normal_xml` by the dates in `normal_json/annotations`."""
    dates = {
        image["filename"]: str(image["date_captured"])
        for path in paths
        if path.match("normal_json/annotations/*.json")
        for image in read_json(path)["images"]
    }
    frames = (
        _build_frame(path, _get_sibling_path(path, "Annotations", ".xml"))
        for path in paths
        if path.match("normal_xml/JPEGImages/*.jpg") and path.name in dates
    )
    return _split_by_path(frames, lambda path: dates[path.name] in ("20210121", "20210123"))


def split_nyuv2(paths: Sequence[Path], test_ranges: str) -> DriveSplit:
    """Split `nyu_images/<n>.jpg`, with `nyu_labels40` and `nyu_depths`, by number.

    Args:
        paths: The dataset's files.
        test_ranges: The numbers of the test frames, as inclusive ranges such as `0-1 8 13-17`.

    Returns:
        The split, in which each frame has a `depth` channel.
    """
    ranges = [[int(bound) for bound in text.split("-")] for text in test_ranges.split()]
    test_numbers = {number for bounds in ranges for number in range(bounds[0], bounds[-1] + 1)}
    frames = (
        _build_frame(
            path,
            _get_sibling_path(path, "nyu_labels40", ".png"),
            depth=_get_sibling_path(path, "nyu_depths", ".png"),
        )
        for path in paths
        if path.match("nyu_images/*.jpg")
    )
    return _split_by_path(frames, lambda path: _parse_number(path.stem) in test_numbers)


def split_waterscenes(paths: Sequence[Path]) -> DriveSplit:
    """Split Pascal VOC files with masks by date. An annotation's `<filename>` is a Unix time."""

    def is_test_frame(image_path: Path) -> bool:
        annotation_path = _get_sibling_path(image_path, "Annotations", ".xml")
        _require_file(annotation_path, image_path)
        match = re.search(r"<filename>(\d{10})", read_text(annotation_path))
        if not match:
            raise AlenvError(
                f"The <filename> of {annotation_path} is not a Unix time, as waterscenes requires."
            )
        date = datetime.fromtimestamp(int(match[1]), _CHINA_STANDARD_TIME).date().isoformat()
        return date in ("2022-10-02", "2022-10-04", "2022-10-29", "2022-11-28")

    frames = (
        _build_frame(path, _get_sibling_path(path, "SegmentationClass", ".png"))
        for path in paths
        if path.match("JPEGImages/*.jpg")
    )
    return _split_by_path(frames, is_test_frame)


def split_thaicctv(paths: Sequence[Path]) -> DriveSplit:
    """Split `images/cam<n>_*.jpg` with YOLO `labels`. Two whole cameras are the test set."""
    frames = (
        _build_frame(path, _get_sibling_path(path, "labels", ".txt"))
        for path in paths
        if path.match("images/cam*.jpg")
    )
    return _split_by_path(frames, lambda path: _parse_number(path.name) in (13, 23))


def split_austin(paths: Sequence[Path]) -> DriveSplit:
    """Split `img/frame_<n>.jpg` with YOLO `labels`. A frame without a label file is unlabeled.

    The test set is the middle of the single drive, and the frames just before it are excluded.
    """
    box_paths = {path.stem: path for path in paths if path.match("labels/frame_*.txt")}
    frames = (
        _build_frame(path, box_paths[path.stem])
        for path in paths
        if path.match("img/frame_*.jpg")
        and path.stem in box_paths
        and not 84_000 <= _parse_number(path.stem) < 87_000
    )
    return _split_by_path(frames, lambda path: 87_000 <= _parse_number(path.stem) <= 208_000)


def split_suim(paths: Sequence[Path], near_copies: Sequence[str]) -> DriveSplit:
    """Split `images/<name>.jpg` with `masks/<name>.bmp` as `train_val` and `TEST` do.

    Args:
        paths: The dataset's files.
        near_copies: The stems of the test frames to exclude, because `train_val` repeats them.
    """
    frames = (
        _build_encoded_frame(path, _get_sibling_path(path, "masks", ".bmp"), SuimMask)
        for path in paths
        if path.match("train_val/images/*.jpg")
        or (path.match("TEST/images/*.jpg") and path.stem not in near_copies)
    )
    return _split_by_path(frames, lambda path: path.parts[-3] == "TEST")


def split_dlrsd(paths: Sequence[Path]) -> DriveSplit:
    """Split `images/<scene>/<scene><n>.tif` with PNG `masks`. Each scene's last 30 are tests."""
    frames = (
        _build_frame(path, _get_sibling_path(path, "masks", ".png", depth=2))
        for path in paths
        if path.match("images/*/*.tif")
    )
    return _split_by_path(frames, lambda path: _parse_number(path.stem) >= 70)


def split_vocalfolds(paths: Sequence[Path]) -> DriveSplit:
    """Split `img/<patient>/<sequence>/<n>.png` with `annot`. Three sequences are the test set."""
    frames = (
        _build_frame(path, _get_sibling_path(path, "annot", ".png", depth=3))
        for path in natsorted(paths, key=lambda path: path.parts[-3:])
        if path.match("img/patient*/seq*/*.png")
    )
    test_sequences = ("seq2", "seq4", "seq6")
    return DriveSplit(*_partition_frames(frames, lambda path: path.parent.name in test_sequences))


def split_trashcan(paths: Sequence[Path]) -> DriveSplit:
    """Split `images/vid_<clip>_frame<n>.jpg` with `annotations`. Every fourth clip is a test."""
    frames = (
        _build_encoded_frame(
            path, _get_sibling_path(path, "annotations", ".jpg.json"), TrashCanMask
        )
        for path in paths
        if path.match("images/vid_*.jpg")
    )
    return _split_by_path(frames, lambda path: _parse_number(path.name) % 4 == 0)


def split_atlantis(paths: Sequence[Path]) -> DriveSplit:
    """Split `images/<part>/<theme>/<id>.jpg` with PNG `masks` by part. `val` is not used."""
    frames = (
        _build_frame(path, _get_sibling_path(path, "masks", ".png", depth=3))
        for path in natsorted(paths, key=lambda path: "/".join(path.parts[-2:]))
        if path.match("images/train/*/*.jpg") or path.match("images/test/*/*.jpg")
    )
    return DriveSplit(*_partition_frames(frames, lambda path: path.parts[-3] == "test"))


def split_kitti(paths: Sequence[Path]) -> DriveSplit:
    """Split `image_2/<n>_10.png` with `semantic_rgb` by number. `testing` has no labels."""
    frames = (
        _build_frame(path, _get_sibling_path(path, "semantic_rgb", ".png"))
        for path in paths
        if path.match("image_2/*_10.png") and not path.match("testing/image_2/*")
    )
    return _split_by_path(frames, lambda path: _parse_number(path.name) >= 141)


def sort_frames(frames: Iterable[LabeledFrame]) -> list[LabeledFrame]:
    """Sort `frames` by file name, in natural order."""
    return natsorted(frames, key=lambda labeled: labeled.frame.path.name)


def _build_frame(image_path: Path, *annotation_paths: Path, **channel_paths: Path) -> LabeledFrame:
    """Combine an image with its annotation and channel files, which must exist."""
    for path in (*annotation_paths, *channel_paths.values()):
        _require_file(path, image_path)
    return LabeledFrame(ImageFileFrame(image_path, channel_paths), annotation_paths)


def _build_encoded_frame(
    image_path: Path, mask_path: Path, mask_type: type[MaskAnnotation]
) -> LabeledFrame:
    """Combine an image with a mask file, which must exist, in the dataset's own encoding."""
    _require_file(mask_path, image_path)
    return LabeledFrame(ImageFileFrame(image_path), (mask_type(mask_path, (mask_path,)),))


def _require_file(path: Path, image_path: Path) -> None:
    """Raise `AlenvError` unless `path`, which belongs to `image_path`, exists."""
    if not path.is_file():
        raise AlenvError(f"{image_path} requires {path}. Restore that file or remove the image.")


def _get_sibling_path(image_path: Path, directory_name: str, suffix: str, depth: int = 1) -> Path:
    """Return the image's path with `suffix`, and with the directory `depth` levels up renamed."""
    directory = image_path.parents[depth - 1].with_name(directory_name)
    return directory.joinpath(*image_path.parts[-depth:-1], f"{image_path.stem}{suffix}")


def _parse_number(name: str) -> int:
    """Return the first integer in a file or directory name."""
    match = re.search(r"\d+", name)
    if not match:
        raise AlenvError(f"The name {name!r} has no frame number, which this dataset requires.")
    return int(match[0])


def _partition_frames(
    frames: Iterable[LabeledFrame], predicate: Callable[[Path], bool]
) -> tuple[list[LabeledFrame], list[LabeledFrame]]:
    """Return the frames whose image path fails `predicate`, and those whose path satisfies it."""
    rejected: list[LabeledFrame] = []
    accepted: list[LabeledFrame] = []
    for labeled in frames:
        (accepted if predicate(labeled.frame.path) else rejected).append(labeled)
    return rejected, accepted


def _split_by_path(frames: Iterable[LabeledFrame], is_test: Callable[[Path], bool]) -> DriveSplit:
    """Sort `frames` naturally by file name, and split them by a predicate on the image path."""
    return DriveSplit(*_partition_frames(sort_frames(frames), is_test))


def _split_by_number(frames: Mapping[int, LabeledFrame], test_numbers: range) -> DriveSplit:
    """Sort `frames` by their numbers, and split them by membership in `test_numbers`."""
    numbers = sorted(frames)
    return DriveSplit(
        [frames[number] for number in numbers if number not in test_numbers],
        [frames[number] for number in numbers if number in test_numbers],
    )
