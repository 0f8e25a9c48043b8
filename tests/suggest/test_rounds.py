"""Rounds of `alenv suggest`: frame selection, and the import of labels."""

import json
import os
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

from alenv.config.registry import list_built_in_configs
from alenv.evaluation.agent_factory import resolve_agent
from alenv.features import siglip
from alenv.features.cache import FrameCache
from alenv.features.extractors import Extractor
from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE, make_frame, save_image, write_drive
from tests.fixtures.video import (
    LABEL_ARGUMENTS,
    PAPER_ARGUMENTS,
    add_noise,
    count_frames,
    find_obstacle_box,
    make_panning_frames,
    make_texture,
    read_copy_paths,
    read_csv,
    read_offered_names,
    run_predict,
    run_suggest,
    write_coco_export,
    write_video,
)

SEQUENTIAL_ARGUMENTS = (*PAPER_ARGUMENTS, "--agent", "sequential")
OUTLIER_AGENT_SOURCE = """
class Outlier:
    def __init__(self, problem, rng):
        self.scores = abs(problem.inputs(slice(None))).max(axis=2)

    def act(self, observation):
        return (self.scores.max(axis=1) * observation["action_mask"]).argmax()

    def explain(self, image):
        return self.scores[image]
"""


@pytest.fixture(autouse=True)
def sequential_agent(working_directory):
    """Register the agent by name, so that later rounds may use it without naming its module."""
    Path("mine.py").write_text(FIRST_LEGAL_AGENT_SOURCE)
    Path("conf/agent").mkdir(parents=True)
    Path("conf/agent/sequential.yaml").write_text("_target_: mine.Mine")


@pytest.fixture(autouse=True)
def stub_progress_figure(monkeypatch):
    """Write a photo instead of the slow figure. It would become a frame if it were not excluded."""
    monkeypatch.setattr(
        "alenv.suggest.rounds.plot_progress", lambda _, path: save_image(make_frame(99)[0], path)
    )


def list_unprivileged_query_agents():
    names = [name for name in list_built_in_configs("agent") if name != "activeml"]
    return [
        name
        for name, factory in zip(names, map(resolve_agent, names))
        if factory.can_run_on("query") and factory.access == "none"
    ]


def test_rounds_exclude_offered_frames_copies_and_labeled_frames(cli, cli_error, monkeypatch):
    write_drive(12, mask_path=None)
    shutil.copy("images/frame3.png", "images/z copy.png")
    run_suggest(cli, "images", "-k", 4, "--out", "images/out", *PAPER_ARGUMENTS)
    first_names = read_offered_names(1, "images/out")
    obstacle_names = (f"frame{index}.png" for index in (0, 2, 4, 6, 8))
    extra_name = next(name for name in obstacle_names if name not in first_names)
    for name in (*first_names[:2], extra_name):
        save_image(make_frame(int(name[5:-4]))[1], f"masks/{name}")
    # A later round must use the cached features and scans.
    monkeypatch.setattr(Extractor, "extract_batch_views", None)
    monkeypatch.setattr("alenv.media.image_files._scan_image", None)
    result, _ = run_suggest(cli, "images", "-k", 50, "--out", "images/out", *LABEL_ARGUMENTS)
    assert len(result.inputs.labeled_indices) == 3
    names = [*first_names, extra_name, *read_offered_names(2, "images/out")]
    assert sorted(names) == sorted(f"frame{index}.png" for index in range(12))
    assert "offered.json" in cli_error("suggest", "images", "--out", "images/out", *LABEL_ARGUMENTS)


def test_prepare_reuses_the_features_that_suggest_cached(cli, monkeypatch):
    monkeypatch.setenv("ALENV_DATA", "data")
    write_drive(10)
    run_suggest(cli, "images", "-k", 1, *SEQUENTIAL_ARGUMENTS)
    monkeypatch.setattr(Extractor, "extract_batch_views", None)
    process = cli("prepare", "masks", "--name", "mine", "--images", "images", *LABEL_ARGUMENTS)
    assert process.code == 0, process.err


def test_agent_receives_the_features_of_each_frame_and_its_scores_are_written(cli):
    Path("outlier.py").write_text(OUTLIER_AGENT_SOURCE)
    for index in range(15):
        save_image(make_frame(2 * index + (index != 9))[0], f"images/{index}.png")
    run_suggest(cli, "images", "-k", 2, "--agent", "outlier.Outlier", *PAPER_ARGUMENTS)
    first_row, second_row = read_csv("suggestions/round-01.csv")
    assert Path(first_row["frame"]).name == "9.png"
    assert float(first_row["score"]) > 1.5 * float(second_row["score"])


def test_outlier_in_an_extra_channel_is_selected_only_with_that_channel(cli):
    for index in range(15):
        save_image(make_frame(2 * index + 1)[0], f"images/{index}.png")
        save_image(make_frame(int(index != 9))[1] * 40, f"heat/{index}.png")
    run_suggest(cli, "images", "-k", 2, *PAPER_ARGUMENTS)
    assert "9.png" not in read_offered_names(1)
    run_suggest(cli, "images", "-k", 2, "--channel", "thermal=heat", "--again", *PAPER_ARGUMENTS)
    assert "9.png" in read_offered_names(2)


@pytest.mark.parametrize("agent", list_unprivileged_query_agents())
def test_every_agent_continues_from_masks_and_selects_a_static_scene_once(cli, agent):
    write_drive(8, "images/{}-moving.png", None)
    for index in range(4):
        save_image(make_frame(index)[1], f"masks/{index}-moving.png")
    static_scene = make_texture(size=(96, 64))
    for index in range(10):  # some are consecutive, and some are separated by other frames
        save_image(add_noise(static_scene, index), f"images/{index // 2}-static{index}.png")
    arguments = ("images", "-k", 9, "--agent", agent, *PAPER_ARGUMENTS, *LABEL_ARGUMENTS)
    result, _ = run_suggest(cli, *arguments)
    assert len(result.selected_frames) == 5
    assert sorted(name[0] for name in read_offered_names(1) if "moving" in name) == list("4567")


def test_frames_that_differ_only_in_a_time_overlay_are_not_in_one_round(cli):
    for second in range(4):
        image = make_texture(size=(256, 192))
        image[8:16, 8:16] = 60 * second
        save_image(image, f"images/{second}.png")
    run_suggest(cli, "images", "-k", 4, *SEQUENTIAL_ARGUMENTS)
    assert read_offered_names(1) == ["0.png"]


def test_faulty_frames_are_reported_and_not_selected(cli, cli_error):
    write_drive(6, "images/{}.jpg", None)
    jpeg_bytes = Path("images/0.jpg").read_bytes()
    Path("images/0.jpg").write_bytes(b"")
    Path("images/1.jpg").write_bytes(jpeg_bytes[:900])
    Path("images/2.jpg").write_bytes(jpeg_bytes[:1100] + b"\xff\xd9")
    save_image(make_frame(3)[0] // 30, "images/3.jpg")
    Path("images/drive.mp4").write_text("?")
    _, stdout = run_suggest(cli, "images", *SEQUENTIAL_ARGUMENTS)
    assert read_offered_names(1) == ["4.jpg", "5.jpg"]
    rows = read_csv("suggestions/skipped.csv")
    reasons = {Path(row["frame"]).name: row["reason"].split(" (")[0] for row in rows}
    assert reasons == {
        **dict.fromkeys(["0.jpg", "1.jpg", "drive.mp4"], "cannot be read"),
        "2.jpg": "half decoded",
        "3.jpg": "black",
    }
    assert all(name in stdout for name in reasons)
    message = cli_error("suggest", "images/[013].jpg")
    assert "images/[013].jpg" in message
    assert "0.jpg" in message


def test_video_is_subsampled_before_extraction_and_copies_identify_their_frames(cli, monkeypatch):
    images, extracted_frames, extract = make_panning_frames(61), [], Extractor.extract_batch_views

    def record_batch(extractor, frames):
        extracted_frames.extend(frames)
        return extract(extractor, frames)

    write_video("drive é.mkv", [0 * images[0], *images])
    monkeypatch.setattr(Extractor, "extract_batch_views", record_batch)
    result, stdout = run_suggest(cli, "drive é.mkv", "-k", 3, *SEQUENTIAL_ARGUMENTS, "agent.skip=1")
    assert len(extracted_frames) == 5
    assert result.inputs.frame_index.dropped_frame_count == 56
    assert "drive é.mkv at 0:00.00: black" in stdout
    assert [(row["seconds"], row["number"]) for row in read_csv("suggestions/round-01.csv")] == [
        ("0.533", "16"),
        ("1.033", "31"),
        ("1.533", "46"),
    ]
    assert sorted(read_copy_paths(1)) == sorted(Path("suggestions/round-01").iterdir())
    for frame_number, copy_path in zip((16, 31, 46), read_copy_paths(1)):
        assert re.fullmatch(rf"drive_e_{frame_number:06}-\w{{8}}\.png", copy_path.name)
        assert np.array_equal(Image.open(copy_path), images[frame_number - 1])


def test_copies_are_upright_and_have_unique_ascii_names(cli):
    save_image(make_frame(0)[0], "images/monday/=1 ä.jpg")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    save_image(np.rot90(make_frame(2)[0]), "images/tuesday/=1 ä.jpg", exif=exif)
    run_suggest(cli, "images", *SEQUENTIAL_ARGUMENTS)
    verbatim_path, rotated_path = read_copy_paths(1)
    assert all(re.fullmatch(r"1_a-\w{8}", path.stem) for path in (verbatim_path, rotated_path))
    assert verbatim_path.stem != rotated_path.stem
    assert verbatim_path.read_bytes() == Path("images/monday/=1 ä.jpg").read_bytes()
    assert find_obstacle_box(rotated_path) == [32, 16, 48, 48]


def test_labels_on_video_copies_are_imported_from_several_formats_and_persist(cli):
    write_video("drive.mkv", [make_frame(index)[0] for index in range(12)], 1)
    run_suggest(cli, "drive.mkv", "-k", 3, *SEQUENTIAL_ARGUMENTS)
    write_coco_export(read_copy_paths(1), "export.json", name_prefix="9a3f01c2-")
    assert count_frames(cli, "--masks", "export.json", "--obstacle", "pot") == (12, 3, 2, 0)
    write_coco_export(read_copy_paths(2), "export.json")  # overwrites the first export
    assert count_frames(cli) == (12, 6, 3, 0)
    Path("export.json").unlink()
    for copy_path in read_copy_paths(3):  # LabelMe saves its files next to the images
        shapes = [
            {"label": "pot", "shape_type": "rectangle", "points": [box[:2], box[2:]]}
            for box in filter(None, [find_obstacle_box(copy_path)])
        ]
        header = {"imagePath": copy_path.name, "imageWidth": 96, "imageHeight": 64}
        copy_path.with_suffix(".json").write_text(json.dumps({**header, "shapes": shapes}))
    assert count_frames(cli, "-k", 0) == (12, 6, 3, 3)
    # This location also contains the contact sheets and the pre-labels.
    assert count_frames(cli, "--masks", "suggestions") == (12, 9, 5, 0)
    assert Image.open("suggestions/round-04-labels.jpg").width == 3 * 408 + 8


def test_second_drive_trains_on_the_copies_of_the_first(cli):
    for name, start in (("monday", 0), ("tuesday", 10)):
        write_video(f"{name}.mkv", [make_frame(start + index)[0] for index in range(4)], 1)
    run_suggest(cli, "monday.mkv", "-k", 3, *SEQUENTIAL_ARGUMENTS)
    Path("monday.mkv").unlink()
    write_coco_export(read_copy_paths(1)[:2], "export.json")
    counts = count_frames(cli, "tuesday.mkv", "--masks", "export.json", "--obstacle", "pot")
    assert counts == (7, 2, 1, 1)
    assert read_offered_names(2) == ["tuesday.mkv"] * 3


def test_label_of_a_skipped_frame_is_used_and_a_correction_replaces_it(cli):
    write_drive(4, "images/{}.png", None)
    save_image(add_noise(make_frame(2)[0], 0, 2), "images/2b.png")
    save_image(make_frame(2)[1], "masks/2b.png")
    assert count_frames(cli, "images", "-k", 0, *PAPER_ARGUMENTS, *LABEL_ARGUMENTS) == (5, 1, 1, 0)
    assert Path("suggestions/detector.json").exists()
    save_image(make_frame(1)[1], "masks/2b.png")
    assert count_frames(cli) == (5, 1, 0, 0)
    assert not Path("suggestions/detector.json").exists()
    assert sorted(read_offered_names(1)) == ["0.png", "1.png", "3.png"]


def test_frame_without_a_yolo_file_is_pending_unless_the_export_lists_it(cli):
    write_drive(6, mask_path=None)
    run_suggest(cli, "images", "-k", 3, *SEQUENTIAL_ARGUMENTS)
    copy_paths = read_copy_paths(1)
    Path("masks").mkdir()
    Path(f"masks/{copy_paths[0].stem}.txt").write_text("5 0.5 0.5 0.5 0.5\n")
    assert count_frames(cli, "-k", 0, *LABEL_ARGUMENTS) == (6, 1, 1, 2)
    Path("masks/obj.names").write_text("\n".join("abcdef"))
    Path("masks/train.txt").write_text("".join(f"data/{path.name}\n" for path in copy_paths[:2]))
    assert count_frames(cli, "-k", 0) == (6, 2, 1, 1)


@pytest.mark.parametrize("location", ["frames/tuesday", "frames"])
def test_mask_of_one_drive_does_not_match_a_frame_of_another(cli_error, location):
    write_drive(4, "frames/tuesday/{}.png", None)
    for index in range(2):
        save_image(make_frame(10 + index)[0], f"frames/monday/{index}.png")
    save_image(make_frame(2)[1], "masks/monday/2.png")
    message = cli_error("suggest", location, *PAPER_ARGUMENTS, *LABEL_ARGUMENTS)
    assert str(Path("masks/monday/2.png")) in message


def test_masks_sheets_copies_and_predictions_are_excluded_from_the_pool(cli, monkeypatch):
    write_drive(6, "drive [2024]/{}/rgb.jpg", "drive [2024]/{}/labels.png")
    shutil.copy("mine.py", "drive [2024]")
    shutil.copytree("conf", "drive [2024]/conf")
    monkeypatch.chdir("drive [2024]")
    assert count_frames(cli, ".", "-k", 2, *SEQUENTIAL_ARGUMENTS)[0] == 6
    shutil.copytree("suggestions/round-01", "export/images")
    for copy_path in read_copy_paths(1):
        save_image(make_frame(0)[1] * 40, f"export/SegmentationClass/{copy_path.stem}.png")
    assert count_frames(cli, "-k", 1, "--masks", "[01]/labels.png", "--obstacle", 5)[:2] == (6, 2)
    run_predict(cli, "*/rgb.jpg")
    assert count_frames(cli, "-k", 1)[0] == 6
    shutil.rmtree("export")
    assert count_frames(cli, ".", "--out", "other", *SEQUENTIAL_ARGUMENTS)[0] == 6


def test_exclude_list_matches_files_directories_patterns_and_time_ranges(cli):
    write_drive(6, "log/day [1]/{}.png", None)
    save_image(make_frame(7)[0], "log/garage/Tür.png")
    write_video("log/drive.mkv", [make_frame(10 + index)[0] for index in range(4)], 1)
    lines = ["# private", "0", "", r"log\day [1]\1.png", f'"{Path.cwd()}/log/day [1]/2.png"']
    lines += ["day [1]/3.*", "garage/", "drive.mkv@0:00.5-0:02  # a comment"]
    Path("skip.txt").write_text("\r\n".join(lines), encoding="utf-8-sig")
    result, _ = run_suggest(cli, "log", "--exclude", "skip.txt", *SEQUENTIAL_ARGUMENTS)
    assert len(result.inputs.exclusion.frame_ids) == 7
    assert read_offered_names(1) == ["4.png", "5.png", "drive.mkv", "drive.mkv"]
    assert [row["number"] for row in read_csv("suggestions/round-01.csv")[2:]] == ["0", "3"]
    run_suggest(cli, "--exclude", "")
    assert len(read_offered_names(2)) == 7


def test_find_selects_the_prompted_agent_which_picks_the_best_match(cli, monkeypatch):
    def embed_red_channel(pixels):
        """Replace SigLIP: the first axis, which is the phrase's, is the red intensity."""
        red = np.asarray(Image.fromarray(pixels.color[..., 0]).resize((14, 14))).ravel() / 255
        cosines = np.r_[red.max(), red]
        return {"siglip": np.column_stack([cosines, np.sqrt(1 - cosines**2)]).astype(np.float16)}

    def open_stub_cache(size):
        directory = Path("embeddings").absolute()
        return FrameCache(directory, size, lambda batch: list(map(embed_red_channel, batch)))

    monkeypatch.setattr(siglip, "open_frame_cache", open_stub_cache)
    monkeypatch.setattr(siglip, "embed_phrase", lambda phrase: np.float32([1, 0]))
    for index in range(12):
        save_image(make_frame(2 * index + (index != 9))[0], f"images/{index}.png")
    result, _ = run_suggest(cli, "images", "--find", "red pot", "-k", 1, *PAPER_ARGUMENTS)
    assert (result.agent_label, result.is_prompt_ignored) == ("prompted", False)
    assert read_offered_names(1) == ["9.png"]
    monkeypatch.setattr(siglip, "compute_matches", None)  # a later round must use the cached ones
    run_suggest(cli)
    result, stdout = run_suggest(cli, "--agent", "scout")
    assert result.is_prompt_ignored
    assert "--find" in stdout


def test_16_bit_frames_use_the_levels_that_the_first_round_stored(cli):
    def make_thermal_frame(index):
        return 29_300 + make_frame(index)[0][..., 0].astype(np.uint16)

    for index in range(4):
        save_image(make_thermal_frame(index), f"images/{index}.png")
    write_video("clip.mkv", [make_thermal_frame(index) for index in range(4)], 1)
    run_suggest(cli, "images", "-k", 2, *SEQUENTIAL_ARGUMENTS)
    run_suggest(cli, "clip.mkv", "-k", 2, "--out", "video", *SEQUENTIAL_ARGUMENTS)
    for output_directory in ("suggestions", "video"):
        warm, cold = (np.asarray(Image.open(path)) for path in read_copy_paths(1, output_directory))
        assert warm.max() > 240
        assert 40 < cold.max() < 80
    save_image(make_thermal_frame(5), "later/5.png")
    run_suggest(cli, "later")
    assert 40 < np.asarray(Image.open(read_copy_paths(2)[0])).max() < 80


def test_fixed_camera_offers_a_small_object_at_five_positions(cli):
    for index in range(12):
        image = make_texture(size=(512, 288)) // 2
        image[128:144, 32 * index : 32 * index + 16] = 255
        save_image(image, f"images/{index}.png")
    result, _ = run_suggest(cli, "images", "-k", 5, *SEQUENTIAL_ARGUMENTS)
    assert len(result.selected_frames) == 5


def test_file_names_are_stored_and_shown_as_text(cli):
    directory = os.fsdecode(b"stra\xdfe")
    names = ["a\rb.png", "c\x1b[31md.png", os.fsdecode(b"\xe4.png")]
    try:
        for index, name in enumerate(names):
            save_image(make_frame(index)[0], f"{directory}/{name}")
            save_image(make_frame(index)[1], f"{directory}-masks/{name}")
    except (OSError, UnicodeError):
        pytest.skip("the file system does not accept these names")
    _, first_output = run_suggest(cli, directory, *SEQUENTIAL_ARGUMENTS)
    assert count_frames(cli, "--masks", f"{directory}-masks", "--obstacle", 5) == (3, 3, 2, 0)
    assert count_frames(cli, "-k", 0) == (3, 3, 2, 0)
    _, second_output = run_predict(cli, directory)
    assert (first_output + second_output).replace("\n", "").isprintable()
    assert sorted(read_offered_names(1)) == ["\\xe4.png", "a\\rb.png", "c\\x1b[31md.png"]
    rows = read_csv("predictions/predictions.csv")
    assert [Path("predictions", row["mask"]).is_file() for row in rows] == [True] * 3
    settings = json.loads(Path("suggestions/settings.json").read_text(encoding="utf-8"))
    assert settings["frames"] == f"../{directory}"


def test_video_in_the_working_directory_is_found_beside_the_outputs(cli):
    write_video("drive.mkv", [make_frame(index)[0] for index in range(4)], 1)
    run_suggest(cli, ".", "-k", 1, *SEQUENTIAL_ARGUMENTS)
    assert count_frames(cli) == (4, 0, 0, 1)
