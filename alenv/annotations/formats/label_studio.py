"""Label Studio JSON and JSON-MIN: a list of tasks, with coordinates in percent of the image."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

import numpy as np

from alenv.annotations import shapes
from alenv.annotations.account import EntryStatus, SkippedEntry
from alenv.annotations.classes import create_source_class
from alenv.annotations.formats.reader import DocumentFormat
from alenv.annotations.model import (
    Annotation,
    Shape,
    ShapeAnnotation,
    parse_canvas_size,
    resolve_entry_path,
)
from alenv.errors import AlenvError
from alenv.media.files import IMAGE_SUFFIXES
from alenv.media.images import Size

_DEFAULT_CLASS_NAME = "unnamed"  # for a region without a class
_Result = dict[str, Any]  # one region, with the fields of its `value` at the top level
_ImageNames = tuple[str, ...]  # the paths that may identify one image, most reliable first

_GEOMETRY_KEYS = {"x", "points", "rle", "vertices", "imageDataURL", "sequence"}


class BrushMask(NamedTuple):
    """The image's RGBA bytes as a run-length encoded bit stream. The alpha channel is the mask."""

    hex_stream: str

    def rasterize_mask(self, canvas_size: Size, size: Size) -> np.ndarray:
        """Decode the mask, and resize it to `size`."""
        width, height = canvas_size
        alpha = self._decode_bytes(4 * width * height).reshape(height, width, 4)[..., 3]
        return shapes.rasterize_bitmap(alpha > alpha.max() // 2, (0, 0), canvas_size, size)

    def _decode_bytes(self, byte_count: int) -> np.ndarray:
        """Decode a header and then blocks, each of one repeated value or of literal values."""
        bits, position = f"{int(self.hex_stream, 16):0{4 * len(self.hex_stream)}b}", 0

        def read_bits(bit_count: int) -> int:
            nonlocal position
            position += bit_count
            if position > len(bits):
                raise ValueError(f"brush mask has {len(bits)} bits, expected at least {position}")
            return int(bits[position - bit_count : position], 2)

        if (encoded_count := read_bits(32)) != byte_count:
            raise ValueError(
                f"brush mask encodes {encoded_count} bytes, expected {byte_count} (4 per pixel)"
            )
        value_width, length_widths = read_bits(5) + 1, [read_bits(4) + 1 for _ in range(4)]
        values: list[int] = []
        repeat_counts: list[int] = []
        while byte_count > 0:
            is_run, length = read_bits(1), read_bits(length_widths[read_bits(2)]) + 1
            values += [read_bits(value_width) for _ in range(1 if is_run else length)]
            repeat_counts += [length] if is_run else [1] * length
            byte_count -= length
        return np.repeat(np.array(values).astype(np.uint8), repeat_counts)


def _is_label_studio_document(document: Any) -> bool:
    tasks = document if isinstance(document, list) else [document]
    return any(
        isinstance(task, dict)
        and (
            "annotation_id" in task
            or ("data" in task and {"annotations", "completions"} & task.keys())
        )
        for task in tasks
    )


def _read_annotations(path: Path, document: Any) -> Iterator[Annotation | SkippedEntry]:
    """Yield an annotation for each image of a submitted task, with all annotators' regions."""
    results_by_image: dict[_ImageNames, list[_Result]] = defaultdict(list)
    for index, task in enumerate(document if isinstance(document, list) else [document]):
        results = _collect_results(task) if "data" in task else _collect_json_min_results(task)
        if results is None:
            yield SkippedEntry(path / f"task {index}", EntryStatus.NOT_SUBMITTED)
            continue
        regions = list(filter(_has_geometry, results))
        for result_index in range(len(results) - len(regions)):
            result_path = path / f"task {index}" / f"result {result_index}"
            yield SkippedEntry(result_path, EntryStatus.NO_GEOMETRY)
        for image_names, image_results in _group_by_image(path, task, regions).items():
            results_by_image[image_names] += image_results
    for image_names, results in results_by_image.items():
        canvas_size, image_shapes = None, []
        if results:
            width, height = results[0]["original_width"], results[0]["original_height"]
            canvas_size = parse_canvas_size(width, height)
            image_size = np.array([width, height], float)
            if not canvas_size:
                raise ValueError(f"image size is {width}x{height}, expected positive numbers")
            image_shapes = _parse_shapes(results, image_size)
        candidate_paths = tuple(resolve_entry_path(path, name) for name in image_names)
        yield ShapeAnnotation(path, FORMAT.name, candidate_paths, image_shapes, canvas_size)


def _collect_results(task: dict[str, Any]) -> list[_Result] | None:
    """Return the results of all submissions of a JSON task, or None if it has no submission.

    A region's geometry and its class may be two results with one id, which are merged.
    """
    submissions = [
        entry
        for entry in task.get("annotations", task.get("completions", []))  # before version 1.0
        if not (entry.get("was_cancelled") or entry.get("skipped"))
    ]
    merged_results: dict[Any, _Result] = defaultdict(dict)
    for submission_index, submission in enumerate(submissions):
        for result_index, result in enumerate(submission["result"]):
            if isinstance(value := result.get("value"), dict):
                key = submission_index, result.get("id") or result_index
                merged_results[key].update(result | value)
    return list(merged_results.values()) if submissions else None


def _collect_json_min_results(task: dict[str, Any]) -> list[_Result] | None:
    """Return the regions of one submission in JSON-MIN, or None if the task has no submission."""
    lists = [value for value in task.values() if isinstance(value, list)]
    results = [item for items in lists for item in items if _has_geometry(item)]
    return results if task.get("annotation_id") else None


def _group_by_image(
    path: Path, task: dict[str, Any], regions: list[_Result]
) -> dict[_ImageNames, list[_Result]]:
    """Assign a task's regions to its images: by `to_name`, and in a list by `item_index`."""
    images_by_field = _find_images(task)
    first_field = next(iter(images_by_field))
    stems = {
        PurePosixPath(names[0]).stem for images in images_by_field.values() for names in images
    }
    tag_names = {region.get("to_name") for region in regions} - images_by_field.keys()
    has_default_field = len(images_by_field) == 1 or len(stems) == 1 or first_field == "image"
    if tag_names and len(stems) > 1 and not (has_default_field and len(tag_names) == 1):
        raise _create_image_error(path, len(stems), "Give each Image tag the name of its field.")
    results_by_image: dict[_ImageNames, list[_Result]] = {}
    for region in regions or [{}]:
        images = images_by_field.get(region.get("to_name", ""), images_by_field[first_field])
        results_by_image = {names: [] for names in images} | results_by_image
        if region and len(images) > 1 and "item_index" not in region:
            raise _create_image_error(path, len(images), "Export the project as JSON.")
        if region:
            results_by_image[images[region.get("item_index") or 0]].append(region)
    return results_by_image


def _create_image_error(path: Path, image_count: int, remedy: str) -> AlenvError:
    return AlenvError(
        f"{path} has a task with {image_count} images, and a region that does not identify its "
        f"image. {remedy}"
    )


def _has_geometry(value: Any) -> bool:
    """Return False for a result that applies to the whole image, such as a choice or a note."""
    return isinstance(value, dict) and not _GEOMETRY_KEYS.isdisjoint(value)


def _parse_shapes(results: list[_Result], image_size: np.ndarray) -> list[Shape]:
    """Parse the regions of one image. In JSON-MIN, one may occur with and without its class."""
    regions = [_parse_region(result, image_size) for result in results]
    name_lists = [
        [name for key, names in result.items() if key.endswith("labels") for name in names]
        for result in results
    ]
    named_regions = [region for region, names in zip(regions, name_lists) if names]
    return [
        Shape(create_source_class(name), region)
        for region, names in zip(regions, name_lists)
        for name in names or [_DEFAULT_CLASS_NAME] * (region not in named_regions)
    ]


def _parse_region(result: _Result, image_size: np.ndarray) -> shapes.Region:
    if "rle" in result:
        return BrushMask(bytes(list(result["rle"])).hex())

    def to_pixels(percentages: Any) -> np.ndarray:
        return (np.array(percentages, float) * image_size / 100).round(6)

    if "points" in result:
        return shapes.create_polygon(to_pixels(result["points"]))
    if "x" not in result:
        raise ValueError(
            f"region has {', '.join(sorted(_GEOMETRY_KEYS.intersection(result)))}, expected a "
            "rectangle, ellipse, polygon, point or brush mask"
        )
    anchor, degrees = to_pixels([result["x"], result["y"]]), float(result.get("rotation") or 0)
    if "radiusX" in result:
        radii = to_pixels([result["radiusX"], result["radiusY"]])
        return shapes.create_ellipse(anchor, radii, degrees)
    if "height" in result:  # a rectangle rotates about its top left corner
        opposite_corner = anchor + to_pixels([result["width"], result["height"]])
        return shapes.create_box([anchor, opposite_corner], degrees, pivot=anchor.tolist())
    return shapes.create_polyline(anchor)


def _find_images(task: dict[str, Any]) -> dict[str, list[_ImageNames]]:
    """Return the images in each data field of a task, starting with the field `image`."""
    data = task.get("data", task)
    paths_by_field = {}
    for field in sorted(data, key=lambda field: field != "image"):
        values = data[field] if isinstance(data[field], list) else [data[field]]
        paths = [_parse_url_path(value) for value in values if isinstance(value, str) and value]
        if paths and (field == "image" or all(map(_has_image_suffix, paths))):
            paths_by_field[field] = paths
    if not paths_by_field:
        raise KeyError("image")
    # Beside a URL, a bare file name describes the image, and is not a second one.
    urls_by_field = {field: paths for field, paths in paths_by_field.items() if "/" in paths[0]}
    paths_by_field = urls_by_field or paths_by_field
    images: dict[str, list[_ImageNames]] = {
        field: [(path,) for path in paths] for field, paths in paths_by_field.items()
    }
    first_field, first_paths = next(iter(paths_by_field.items()))
    if len(first_paths) == 1:  # if the URL does not name the file, the upload or a file name may
        names = [value for value in data.values() if isinstance(value, str) and "/" not in value]
        paths = [*first_paths, *names, task.get("file_upload") or ""]
        images[first_field] = [tuple(filter(_has_image_suffix, paths)) or tuple(first_paths)]
    return images


def _parse_url_path(text: str) -> str:
    """Parse URLs such as `/data/upload/1/9a3f01c2-a.jpg` and `/data/local-files/?d=x/a.jpg`."""
    if "/" not in text:
        return text
    url = urlsplit(text)
    return parse_qs(url.query).get("d", [unquote(url.path)])[0]


def _has_image_suffix(path: str) -> bool:
    return PurePosixPath(path).suffix.lower() in IMAGE_SUFFIXES


FORMAT: DocumentFormat = DocumentFormat(
    "Label Studio JSON", _is_label_studio_document, _read_annotations
)
