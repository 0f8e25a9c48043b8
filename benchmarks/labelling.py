"""Measures the labelling loop for docs/suggest.md, and renders that page's figure.

    python benchmarks/labelling.py potholes WORK DATASET   # needs the task potholes-dinov2
    python benchmarks/labelling.py video WORK VIDEO
    python benchmarks/labelling.py long WORK               # the same task, and 8 GB of disk
    python benchmarks/labelling.py picture WORK

WORK is a scratch directory, which keeps the contact sheets and overlays for inspection. Times are
CPU seconds.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
import time
import zipfile
from collections.abc import Iterable
from itertools import cycle, islice
from multiprocessing import Process
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

import alenv
from alenv.datasets.public import open_public_drive
from alenv.datasets.splits import subsample_evenly
from alenv.detection.detector import load_detector
from alenv.features import siglip
from alenv.features.cache import open_patch_cache
from alenv.features.extractors import Extractor
from alenv.kernels.ranking import compute_ranking_metrics
from alenv.labels import NEGATIVE, is_positive
from alenv.media import images
from alenv.media.source import read_frames
from alenv.query.problem import QueryProblem
from alenv.query.state import QueryState
from alenv.simulator.drives import SimulatedDrive
from alenv.utils import drawing
from alenv.utils.files import hash_file, write_json

TASK_NAME = "potholes-dinov2"
ROUND_COUNT = 3
FRAMES_PER_ROUND = 5
RANDOM_DRAW_COUNT = 200
LONG_DRIVE_FRAME_COUNT = 10_000
SINGLE_CORE_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "LOKY_MAX_CPU_COUNT": "1",
}
FIGURE_PATH = Path(__file__).absolute().parents[1] / "docs" / "images" / "suggest.jpg"


def measure_potholes(dataset_path: str) -> None:
    """Compare three rounds on the pool, encoded as a video, with randomly drawn frames."""
    task = alenv.load_task(TASK_NAME)
    with open_public_drive("potholes", [Path(dataset_path)]) as drive:
        pool = [drive.pool[index] for index in subsample_evenly(np.arange(len(drive.pool)), 600)]
        if not Path("pool.mkv").exists():
            decoded = read_frames([labeled.frame for labeled in pool], drive.size)
            write_video("pool.mkv", (pixels.color for pixels in decoded), 1, "ffv1")
        run_command("suggest", "pool.mkv", "--find", "pothole", "-k", FRAMES_PER_ROUND)
        mapping = drive.class_mappings["potholes"]
        for round_number, export in enumerate((export_coco, export_cvat, export_mask_images), 1):
            masks = {
                Path(row["copy"]).name: is_positive(
                    pool[int(row["number"])].rasterize_labels(mapping, drive.size).labels
                )
                for row in read_round_rows(round_number)
            }
            frame_count = FRAMES_PER_ROUND if round_number < ROUND_COUNT else 0
            run_command("suggest", *export(masks), "-k", frame_count)
        Path("highway").mkdir()
        for labeled in drive.test[::40]:
            shutil.copy(labeled.frame.path, "highway")
    run_command("predict", "highway")
    detector = load_detector()
    probabilities = np.array(list(map(detector.compute_probabilities, task.test_features)))
    loop_metrics = evaluate_scores(task, probabilities)
    is_flagged, is_obstacle = probabilities >= detector.threshold, is_positive(task.test_labels)
    true_positive_count = np.sum(is_flagged.ravel() & is_obstacle.ravel())
    print(
        f"The loop: {loop_metrics}; precision {true_positive_count / is_flagged.sum():.2f}, "
        f"recall {true_positive_count / is_obstacle.sum():.2f}"
    )
    draws = evaluate_random_draws(task)
    for metric, loop_value in loop_metrics.items():
        values = np.array([draw[metric] for draw in draws])
        print(
            f"Random {metric}: mean {values.mean():.3f}, 5th, 50th and 95th percentiles "
            f"{np.percentile(values, [5, 50, 95]).round(3)}; "
            f"{np.mean(values >= loop_value):.1%} match or exceed the loop"
        )
    obstacle_draws = [draw for draw in draws if draw["auc"] != 0.5]
    means = {
        metric: f"{np.mean([draw[metric] for draw in obstacle_draws]):.3f}"
        for metric in loop_metrics
    }
    print(f"{len(obstacle_draws)} of {RANDOM_DRAW_COUNT} draws contain a pothole; means {means}")


def evaluate_random_draws(task: Any) -> list[dict[str, float]]:
    """Train on as many random frames as the loop labels. Without an obstacle, all scores are 0."""
    frame_count = ROUND_COUNT * FRAMES_PER_ROUND
    problem = QueryProblem.from_features(
        task.pool_features, task.views, task.grid, frame_count, task.learner
    )
    test_features, draws = task.test_features.astype(np.float32), []
    for seed in range(1000, 1000 + RANDOM_DRAW_COUNT):
        state, rng = QueryState(problem), np.random.default_rng(seed)
        for index in rng.choice(problem.shape[0], frame_count, replace=False):
            state.record_pick(index)
        state.reveal_labels(task.pool_labels[state.picks])
        weights = np.zeros(test_features.shape[-1])
        if (model := state.fit_model()) is not None:
            weights = problem.scaling.to_feature_model(model).weights[0]
        draws.append(evaluate_scores(task, test_features @ weights.astype(np.float32)))
    return draws


def evaluate_scores(task: Any, scores: np.ndarray) -> dict[str, float]:
    """Return the AUC and average precision of one score for each test patch of `task`."""
    labels = task.test_labels
    scores = scores.reshape(labels.shape)
    return compute_ranking_metrics(scores[labels == NEGATIVE], scores[is_positive(labels)])


def measure_video(video_path: str) -> None:
    """Compare a first round on a video of 30 frames per second with DINOv2 on every frame.

    The videos are the clip itself, and one minute of it played forwards and backwards.
    """
    with av.open(video_path) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    frame_counts = (len(frames), 60 * 30)
    for frame_count in frame_counts:
        path = f"{frame_count}.mp4"
        write_video(path, islice(cycle(frames + frames[::-1]), frame_count), 30, "libx264")
        for arguments in ((), ("--find", "car")):
            trial = f"{frame_count}-{len(arguments)}"
            os.environ["ALENV_DATA"] = str(Path(f"data{trial}").absolute())  # an empty cache
            run_command("suggest", path, "-k", FRAMES_PER_ROUND, "--out", f"out{trial}", *arguments)
    size = images.compute_working_size(frames[0].shape[1::-1])
    resized = (np.asarray(images.resize_image(Image.fromarray(frame), size)) for frame in frames)
    start_time, extractor = time.process_time(), Extractor.from_name("dinov2")
    extractor.get_execution_plan()  # loads the network
    loaded_time = time.process_time()
    for color in islice(resized, 10):
        extractor.extract_frame_views(images.FramePixels(color))
    load_seconds, frame_seconds = loaded_time - start_time, (time.process_time() - loaded_time) / 10
    print(f"DINOv2: {load_seconds:.1f} s to load, {frame_seconds:.2f} s per frame (mean of 10).")
    for frame_count in frame_counts:
        print(f"All {frame_count} frames: {load_seconds + frame_seconds * frame_count:.0f} s.")


def write_long_drive(task: Any) -> None:
    """Write 10,000 frames to `log`, and cache perturbed copies of the task's features for them."""
    rng, size = np.random.default_rng(1000), (512, 320)
    phrase_embedding = siglip.embed_phrase("pothole")
    patch_cache = open_patch_cache(Extractor.from_name("dinov2"), size)
    embedding_cache = siglip.open_frame_cache(size)
    write_json(patch_cache.directory / "views.json", {"dinov2": list(range(384))})
    write_json(embedding_cache.directory / "views.json", {"siglip": list(range(768))})
    noise = rng.normal(0, 0.3, (17, *task.pool_features.shape[1:])).astype(np.float16)
    embeddings = (rng.normal(0, 0.036, (101, 197, 768)) + 0.05 * phrase_embedding).astype(
        np.float16
    )
    Path("log").mkdir()
    for index in range(LONG_DRIVE_FRAME_COUNT):  # the images only need to be distinct
        image = Image.fromarray(rng.integers(256, size=(10, 16, 3), dtype=np.uint8))
        image.resize(size, Image.Resampling.NEAREST).save(path := Path(f"log/{index}.jpg"))
        key, (copy_index, frame_index) = hash_file(path), divmod(index, len(task.pool_features))
        np.save(patch_cache.get_path(key), task.pool_features[frame_index] + noise[copy_index])
        np.save(embedding_cache.get_path(key), embeddings[index % len(embeddings)])


def measure_long_drive() -> None:
    """Time later rounds on a long drive. Each adds the last round's labels and one pothole."""
    task = alenv.load_task(TASK_NAME)
    os.environ["ALENV_DATA"] = str(Path("data").absolute())
    if not Path("log").exists():
        # In a separate process, because the commands would inherit this one's peak memory.
        writer = Process(target=write_long_drive, args=[task])
        writer.start()
        writer.join()
    run_command("suggest", "log", "--find", "pothole")
    Path("masks").mkdir()
    pothole_indices = np.flatnonzero(is_positive(task.pool_labels).any(axis=1))
    for round_number, agent in enumerate(("prompted", "scout", "uncertainty"), 1):
        offered_indices = [int(Path(row["frame"]).stem) for row in read_round_rows(round_number)]
        for index in [*offered_indices, pothole_indices[round_number]]:
            labels = task.pool_labels[index % len(task.pool_labels)].reshape(task.grid)
            mask = np.kron(is_positive(labels), np.ones((16, 16), bool))
            Image.fromarray(mask).save(f"masks/{index}.png")
        run_command("suggest", "--masks", "masks", "--obstacle", 1, "--agent", agent)


def render_figure() -> None:
    """Render the first of three rounds on a simulated drive, and predictions on another drive."""
    pool, test = (SimulatedDrive("course", 120, 0.3, (1000, part)) for part in (0, 1))
    pool_frames = [pool.render_frame(index) for index in range(0, pool.frame_count, 2)]
    test_frames = (test.render_frame(index) for index in range(0, test.frame_count, 4))
    write_video("drive.mkv", (frame.color for frame in pool_frames), 1, "ffv1")
    write_video("test.mkv", (frame.color for frame in test_frames), 1, "ffv1")
    run_command("suggest", "drive.mkv", "-k", 4)
    for round_number in range(1, ROUND_COUNT + 1):
        masks = {
            Path(row["copy"]).name: pool_frames[int(row["number"])].obstacle_mask
            for row in read_round_rows(round_number)
        }
        frame_count = 4 if round_number < ROUND_COUNT else 0
        run_command("suggest", *export_coco(masks, "obstacle"), "-k", frame_count)
    run_command("predict", "test.mkv")
    with Path("predictions/predictions.csv").open() as file:
        top_rows = list(csv.DictReader(file))[:4]
    sheet = Image.open("suggestions/round-01.jpg")
    figure = drawing.create_canvas(sheet.width, 2 * sheet.height + 26)
    caption = "alenv suggest: the first four frames to label"
    drawing.draw_text(figure, (8, 8), caption, drawing.YELLOW)
    figure.paste(sheet, (0, 22))
    caption = "alenv predict: the four likeliest frames of another drive, after 12 labels"
    drawing.draw_text(figure, (8, sheet.height + 30), caption, drawing.YELLOW)
    for column, row in enumerate(top_rows):
        overlay = Image.open(Path("predictions", row["overlay"]))
        figure.paste(overlay.resize((400, 300)), (8 + 408 * column, sheet.height + 54))
    figure.save(FIGURE_PATH, quality=85)


def run_command(*arguments: Any) -> None:
    """Run `alenv` on one core, and print its CPU time and peak memory."""
    print("$ alenv", *arguments, flush=True)
    command = [sys.executable, "-m", "alenv", *map(str, arguments)]
    process = subprocess.Popen(command, env=os.environ | SINGLE_CORE_ENVIRONMENT)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    cpu_seconds = usage.ru_utime + usage.ru_stime
    print(f"[{cpu_seconds:.1f} s, {usage.ru_maxrss / 2**20:.2f} GB]\n", flush=True)


def read_round_rows(round_number: int) -> list[dict[str, str]]:
    """Read the CSV file of one round in `suggestions`."""
    with Path(f"suggestions/round-{round_number:02}.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def write_video(path: str, frames: Iterable[np.ndarray], frame_rate: int, codec: str) -> None:
    """Encode [height, width, 3] uint8 frames. The codec `ffv1` is lossless."""
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, frame_rate)
        context = stream.codec_context
        context.pix_fmt = "bgr0" if codec == "ffv1" else "yuv420p"
        for index, pixels in enumerate(frames):
            if index == 0:
                context.height, context.width = pixels.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")))
        container.mux(stream.encode())


def encode_run_lengths(pixels: np.ndarray) -> list[int]:
    """Return the alternating run lengths of a flat boolean mask, starting with a run of False."""
    boundaries = np.flatnonzero(np.diff(pixels, prepend=False))
    return np.diff(boundaries, prepend=0, append=len(pixels)).tolist()


def export_coco(masks: dict[str, np.ndarray], class_name: str = "pothole") -> list[str]:
    """Write `masks`, by file name, as COCO RLE. Return the arguments that import them."""
    coco: dict[str, list] = {
        "images": [],
        "annotations": [],
        "categories": [{"id": 1, "name": class_name}],
    }
    for image_id, (file_name, mask) in enumerate(masks.items(), 1):
        size = {"width": mask.shape[1], "height": mask.shape[0]}
        coco["images"].append({"id": image_id, "file_name": file_name, **size})
        if mask.any():
            segmentation = {"size": mask.shape, "counts": encode_run_lengths(mask.T.ravel())}
            ids = {"id": image_id, "image_id": image_id, "category_id": 1}
            coco["annotations"].append({**ids, "segmentation": segmentation, "iscrowd": 1})
    Path("coco.json").write_text(json.dumps(coco))
    return ["--masks", "coco.json", "--obstacle", class_name]


def export_cvat(masks: dict[str, np.ndarray]) -> list[str]:
    """Write `masks`, by file name, as zipped CVAT XML. Return the arguments that import them."""
    lines = ["<annotations><version>1.1</version>"]
    for image_id, (file_name, mask) in enumerate(masks.items()):
        size = f'width="{mask.shape[1]}" height="{mask.shape[0]}"'
        runs = ", ".join(map(str, encode_run_lengths(mask.ravel())))
        shape = f'<mask label="pothole" rle="{runs}" left="0" top="0" {size}/>' * bool(mask.any())
        lines.append(f'<image id="{image_id}" name="{file_name}" {size}>{shape}</image>')
    with zipfile.ZipFile("cvat.zip", "w") as archive:
        archive.writestr("annotations.xml", "\n".join([*lines, "</annotations>"]))
    return ["--masks", "cvat.zip"]


def export_mask_images(masks: dict[str, np.ndarray]) -> list[str]:
    """Write `masks`, by file name, as PNG images. Return the arguments that import them."""
    Path("masks").mkdir()
    for file_name, mask in masks.items():
        Image.fromarray(255 * mask.astype(np.uint8)).save(Path("masks", file_name))
    return ["--masks", "masks", "--obstacle", "255"]


def main() -> None:
    """Run the benchmark that the command line names, in its scratch directory."""
    benchmarks = {
        "potholes": measure_potholes,
        "video": measure_video,
        "long": measure_long_drive,
        "picture": render_figure,
    }
    name, work_directory, *input_paths = sys.argv[1:]
    input_paths = [str(Path(path).absolute()) for path in input_paths]
    Path(work_directory).mkdir(parents=True, exist_ok=True)
    os.chdir(work_directory)
    os.environ |= SINGLE_CORE_ENVIRONMENT
    benchmarks[name](*input_paths)


if __name__ == "__main__":
    main()
