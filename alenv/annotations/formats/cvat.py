"""CVAT XML, "for images" and "for video": one file for many frames."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from alenv.annotations import shapes
from alenv.annotations.account import EntryStatus, SkippedEntry
from alenv.annotations.classes import create_source_class
from alenv.annotations.formats.reader import DocumentFormat
from alenv.annotations.model import (
    Annotation,
    Shape,
    ShapeAnnotation,
    VideoPosition,
    parse_canvas_size,
    resolve_entry_path,
)
from alenv.errors import AlenvError
from alenv.media.files import MAX_FILE_COUNT
from alenv.media.images import Size

_LabeledElement = tuple[str, Element]  # a class name and a shape element


class CvatMask(NamedTuple):
    """A mask inside a bounding box, as row-major run lengths."""

    counts: list[int]
    left: int
    top: int
    width: int
    height: int

    def rasterize_mask(self, canvas_size: Size, size: Size) -> np.ndarray:
        """Decode the mask, and resize it to `size`."""
        if self.width > canvas_size[0] + 1 or self.height > canvas_size[1] + 1:
            raise ValueError(
                f"mask size is {self.width}x{self.height}, expected at most the image size "
                f"{canvas_size[0]}x{canvas_size[1]}"
            )
        bitmap = shapes.decode_run_lengths(self.counts, self.height, self.width)
        return shapes.rasterize_bitmap(bitmap, (self.left, self.top), canvas_size, size)


def _is_cvat_document(root: Element) -> bool:
    return root.tag == "annotations"


def _read_annotations(path: Path, root: Element) -> Iterator[Annotation | SkippedEntry]:
    images, tasks = root.findall("image"), root.findall("meta//tasks/task")
    has_video = not images or any(task.findtext("mode") == "interpolation" for task in tasks)
    if has_video and len(tasks) > 1:  # the frames of all tasks are numbered in one sequence
        raise AlenvError(
            f"{path} contains {len(tasks)} tasks with video frame numbers; expected 1. Export "
            "each task separately."
        )
    if images and root.find("track") is not None:
        raise ValueError("it has both image and track elements, expected one of the two")
    declared_classes = frozenset(
        create_source_class(name.text) for name in root.iterfind("meta//labels/label/name")
    )

    def create_annotation(
        frame_name: str,
        elements: Iterable[_LabeledElement],
        canvas_size: Size | None,
        video_position: VideoPosition | None = None,
    ) -> Annotation:
        bottom_to_top = sorted(elements, key=lambda pair: int(pair[1].get("z_order", 0)))
        frame_shapes = [
            Shape(create_source_class(class_name), region)
            for class_name, element in bottom_to_top
            for region in _parse_regions(element)
        ]
        return ShapeAnnotation(
            path,
            FORMAT.name,
            (resolve_entry_path(path, frame_name),),
            frame_shapes,
            canvas_size,
            declared_classes,
            is_layered=True,
            video_position=video_position,
        )

    for image in images:
        # A project's subsets are directories in its export, and may repeat a name.
        name = str(Path(image.get("subset", ""), image.attrib["name"]))
        yield create_annotation(
            name,
            [(element.attrib["label"], element) for element in image],
            parse_canvas_size(image.get("width"), image.get("height")),
        )
        for index, _ in enumerate(image.findall("tag")):
            tag_path = resolve_entry_path(path, name) / f"tag {index}"
            yield SkippedEntry(tag_path, EntryStatus.NO_GEOMETRY)
    if images:
        return
    canvas_size = parse_canvas_size(
        root.findtext("meta//original_size/width"), root.findtext("meta//original_size/height")
    )
    elements_by_frame, frame_range = _group_track_elements(root), _parse_frame_range(path, root)
    deleted_numbers = _find_deleted_frames(root, frame_range)
    if skipped_numbers := deleted_numbers & elements_by_frame.keys():
        raise ValueError(
            f"a track skips frame {min(skipped_numbers)}, expected its interpolated shapes"
        )
    video_name = root.findtext("meta//source", "").strip()
    is_image_task = root.findtext("meta//mode") == "annotation"
    for frame_number in sorted({*frame_range, *elements_by_frame}):
        yield create_annotation(
            f"frame_{frame_number:06}.png",
            elements_by_frame[frame_number],
            canvas_size,
            VideoPosition(video_name, is_image_task, frame_number in deleted_numbers),
        )


def _find_deleted_frames(root: Element, frame_range: range) -> set[int]:
    """Return the frames that a visible track skips, which are the only trace of deleted frames."""
    deleted_numbers: set[int] = set()
    for track in root.iterfind("track"):
        elements = {
            int(element.attrib["frame"]): element for element in track.iterfind("*[@frame]")
        }
        boundaries = sorted(elements)
        # An interpolated track lasts until the last frame, unless it ends with an outside shape.
        if track.find("*[@keyframe='0']") is not None:
            boundaries.append(frame_range.stop)
        for number, next_number in pairwise(boundaries):
            if elements[number].get("outside") != "1" and number in frame_range:
                stop = min(next_number, frame_range.stop)
                deleted_numbers.update(range(number + frame_range.step, stop, frame_range.step))
    return deleted_numbers


def _group_track_elements(root: Element) -> dict[int, list[_LabeledElement]]:
    """Group the shapes of all tracks by frame number. CVAT exports interpolated shapes too."""
    elements_by_frame = defaultdict(list)
    for track in root.iterfind("track"):
        for element in track.iterfind("*[@frame]"):
            if element.get("outside") != "1":
                frame_number = int(element.attrib["frame"])
                elements_by_frame[frame_number].append((track.attrib["label"], element))
    return elements_by_frame


def _parse_frame_range(path: Path, root: Element) -> range:
    """Return the numbers of the video frames that the annotation task included."""
    first = int(root.findtext("meta//start_frame") or 0)
    last = int(root.findtext("meta//stop_frame") or -1)
    step = int((root.findtext("meta//frame_filter") or "").partition("step=")[2] or 1)
    frame_numbers = range(first, last + 1, step)
    if len(frame_numbers) > MAX_FILE_COUNT:
        raise AlenvError(
            f"{path} has {len(frame_numbers):,} frames; expected at most {MAX_FILE_COUNT:,}."
        )
    return frame_numbers


def _parse_regions(element: Element) -> list[shapes.Region]:
    attributes, degrees = element.attrib, float(element.get("rotation", 0))
    points = [pair.split(",") for pair in attributes.get("points", "").split(";") if pair]
    match element.tag:
        case "box":
            edges = [attributes[key] for key in ("xtl", "ytl", "xbr", "ybr")]
            return [shapes.create_box(edges, degrees)]
        case "ellipse":
            center = [attributes["cx"], attributes["cy"]]
            return [shapes.create_ellipse(center, [attributes["rx"], attributes["ry"]], degrees)]
        case "polygon":
            return [shapes.create_polygon(points)]
        case "mask":
            counts = [int(count) for count in attributes["rle"].split(",")]
            bounds = (int(float(attributes[key])) for key in ("left", "top", "width", "height"))
            return [CvatMask(counts, *bounds)]
        case "cuboid":
            vertices = [
                (attributes[f"x{corner}{face}"], attributes[f"y{corner}{face}"])
                for corner in ("tl", "bl", "tr", "br")
                for face in (1, 2)
            ]
            return [shapes.create_box(vertices)]
        case "points":
            return shapes.create_points(points)
        case "polyline":
            return [shapes.create_polyline(points)]
        case "skeleton":
            joints = (joint for joint in element.iterfind("points") if joint.get("outside") != "1")
            return [region for joint in joints for region in _parse_regions(joint)]
        case "tag":
            return [shapes.EMPTY_REGION]
        case tag:
            raise ValueError(f"shape type is {tag!r}, expected one that CVAT defines")


FORMAT: DocumentFormat = DocumentFormat("CVAT XML", _is_cvat_document, _read_annotations)
