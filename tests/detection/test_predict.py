"""`alenv predict`."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from alenv.detection.detector import load_detector
from tests.fixtures.tasks import make_frame, save_image
from tests.fixtures.video import (
    LABEL_ARGUMENTS,
    PAPER_ARGUMENTS,
    read_csv,
    read_directory_tree,
    run_predict,
    run_suggest,
    write_video,
)

pytestmark = pytest.mark.usefixtures("trained_detector")


def test_predict_ranks_images_and_video_frames_and_writes_full_size_masks(cli):
    free_image = make_frame(21)[0]
    large_image = np.kron(make_frame(22)[0], np.ones((2, 2, 1), np.uint8))
    for name, image in (("a.png", free_image), ("a.bmp", free_image), ("b/a.png", large_image)):
        save_image(image, f"new/{name}")
    Path("new/empty.jpg").touch()
    write_video("new/clip.mkv", [make_frame(index)[0] for index in (23, 24, 25)], 1)
    shutil.move("suggestions/detector.json", "standalone.json")
    shutil.rmtree("suggestions")
    result, stdout = run_predict(cli, "new", "--from", "standalone.json")
    assert (result.flagged_frame_count, len(result.predictions)) == (2, 6)
    assert "empty.jpg" in stdout
    rows = read_csv("predictions/predictions.csv")
    assert {(row["mask"], row["seconds"]) for row in rows[:2]} == {
        ("masks/b/a.png", ""),
        ("masks/clip.mkv/clip_000001.png", "1.000"),
    }
    assert len(list(Path("predictions/masks").rglob("*.png"))) == 6
    mask = np.asarray(Image.open("predictions/masks/b/a.png")) == 255
    expected_mask = large_image[..., 0] > 150
    assert (mask & expected_mask).sum() / (mask | expected_mask).sum() > 0.6
    assert Image.open("predictions/overlays/b/a.jpg").size == (192, 128)
    (row,) = (row for row in rows if row["mask"] == "masks/b/a.png")
    max_probability = load_detector("standalone.json").predict(large_image).max()
    assert max_probability == pytest.approx(float(row["probability"]))


def test_predict_overwrites_only_its_own_outputs_and_only_with_replace(cli, cli_error):
    for name in ("new/a.png", "new/b/c.png"):
        save_image(make_frame(22)[0], name)
    run_predict(cli, "new")
    original_tree = read_directory_tree()
    assert "--replace" in cli_error("predict", "new")
    assert "masks" in cli_error("predict", "new", "--out", ".", "--replace")
    assert "missing" in cli_error("predict", "new", "--from", "missing", "--out", "other")
    assert read_directory_tree() == original_tree
    run_predict(cli, "new/b", "--replace", "--threshold", 1e-30)
    assert [path.name for path in Path("predictions/masks").iterdir()] == ["c.png"]
    assert read_csv("predictions/predictions.csv")[0]["share"] == "1.0"


def test_predict_keeps_masks_beside_the_table_of_another_tool(cli_error):
    Path("predictions.csv").write_text("mask,overlay\nmasks/frame0.png,masks/frame1.png\n")
    original_tree = read_directory_tree()
    assert "predictions.csv" in cli_error("predict", "images", "--out", ".", "--replace")
    assert read_directory_tree() == original_tree


@pytest.mark.parametrize("has_manifest", [True, False])
@pytest.mark.parametrize("name", ["masks/frame0.png", "masks/drawn.png", "overlays/a/notes.png"])
def test_predict_keeps_a_file_that_the_user_edited_or_added(cli, cli_error, name, has_manifest):
    run_predict(cli, "images/frame[01].png")
    if not has_manifest:  # as alenv 0.2 wrote the directory
        Path("predictions/.alenv-predict.json").unlink()
        lines = ["rank,frame,seconds,number,probability,share,mask,overlay"]
        lines += [f"1,x,,,1,1,masks/frame{index}.png,overlays/frame{index}.jpg" for index in (0, 1)]
        Path("predictions/predictions.csv").write_text("\n".join(lines))
    shutil.copytree("predictions", "untouched")
    save_image(make_frame(2)[1], f"predictions/{name}")
    os.utime(f"predictions/{name}", (2**31, 2**31))
    original_tree = read_directory_tree()
    assert name in cli_error("predict", "images", "--replace")
    assert read_directory_tree() == original_tree
    run_predict(cli, "images/frame2.png", "--out", "untouched", "--replace")
    assert [path.name for path in Path("untouched/masks").iterdir()] == ["frame2.png"]


def test_predict_scores_black_and_blank_frames_and_rejects_fps_on_images(cli, cli_error):
    for level in (0, 128):
        save_image(np.full((64, 96, 3), level, np.uint8), f"new/{level}.png")
    save_image(make_frame(22)[0] // 30, "new/night.png")
    assert "--fps=2" in cli_error("predict", "new", "--fps", 2)
    assert len(run_predict(cli, "new")[0].predictions) == 3


def test_thermal_drive_above_the_stored_levels_is_rescaled(cli):
    for index in range(6):
        intensities = make_frame(index)[0][..., 0].astype(np.uint16)
        save_image(29_000 + intensities, f"cold/frame{index}.png")
        save_image(33_000 + intensities, f"warm/frame{index}.png")
    run_suggest(cli, "cold", "-k", 0, "--out", "thermal", *PAPER_ARGUMENTS, *LABEL_ARGUMENTS)
    result, _ = run_predict(cli, "warm", "--from", "thermal")
    flagged = [item.entry.frame.path.stem for item in result.predictions if item.flagged_fraction]
    assert sorted(flagged) == ["frame0", "frame2", "frame4"]
    assert len(result.account.rescaled) == 6
