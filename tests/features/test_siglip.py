"""Task descriptions, with a fake SigLIP that embeds a patch as its normalized RGB color."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import alenv
from alenv.features import siglip
from alenv.features.execution import ExecutionPlan
from alenv.labels import NEGATIVE, is_positive
from tests.fixtures.tasks import PREPARE_ARGUMENTS, make_query_task, write_drive

PREPARE_COMMAND = (*PREPARE_ARGUMENTS, "--obstacle", "5")
COLOR_NAMES = ["red", "green", "blue"]


@pytest.fixture(autouse=True)
def embedded_frames(working_directory, monkeypatch):
    """Write a drive, install the fake network, and return the list of frames that it embeds."""
    monkeypatch.setenv("ALENV_DATA", str(working_directory / "home"))
    write_drive()
    calls = []

    def embed_frame(frame):
        calls.append(frame)
        resized = Image.fromarray(frame.color).resize((14, 14), Image.Resampling.BOX)
        patches = np.asarray(resized, np.float32).reshape(-1, 3)
        vectors = np.vstack([patches.mean(axis=0), patches])
        return {"siglip": (vectors / np.linalg.norm(vectors, axis=1)[:, None]).astype(np.float16)}

    def embed_texts(texts):
        return np.eye(3)[COLOR_NAMES.index(texts[1].split()[1])]

    monkeypatch.setattr(siglip, "_embed_batch", lambda batch, device: list(map(embed_frame, batch)))
    monkeypatch.setattr(siglip, "_embed_texts", embed_texts)
    monkeypatch.setattr(siglip, "make_execution_plan", lambda device: ExecutionPlan(worker_count=1))
    return calls


def has_separating_prompt(task):
    patches, frames, labels = task.prompt.patches, task.prompt.frames, task.pool_labels
    separates_patches = patches[is_positive(labels)].min() > patches[labels == NEGATIVE].max()
    return separates_patches and frames[task.has_obstacle].min() > frames[~task.has_obstacle].max()


def test_matches_use_the_task_grid_and_new_phrases_reuse_the_embeddings(cli, embedded_frames):
    assert cli(*PREPARE_COMMAND, "--find", " red  block").code == 0
    red, green = alenv.load_task("mine"), alenv.load_task("mine", find="green")
    assert (red.prompt.words, green.prompt.words) == (("red block",), ("green",))
    assert has_separating_prompt(red)
    assert not has_separating_prompt(green)
    both = alenv.load_task("mine", find=["green", "red"])
    assert np.array_equal(both.prompt.frames, np.maximum(red.prompt.frames, green.prompt.frames))
    cli(*PREPARE_COMMAND, "--find", "blue")
    assert alenv.load_task("mine").prompt.words == ("blue",)
    assert len(embedded_frames) == 8  # each pool frame once
    assert red.fingerprint == green.fingerprint == alenv.load_task("mine").fingerprint


def test_description_can_be_added_after_the_images_are_removed(cli):
    cli(*PREPARE_COMMAND)
    assert alenv.load_task("mine").prompt is None
    Path("images").rename("elsewhere")
    assert cli("prepare", "description", "mine", "--find", "red").code == 0
    assert has_separating_prompt(alenv.load_task("mine"))
    alenv.save_task(alenv.load_task("mine"), "copy")
    assert has_separating_prompt(alenv.load_task("copy"))


def test_preparing_the_same_data_again_keeps_the_description(cli):
    Path("custom.py").write_text("def f(tiles): return tiles.mean(axis=(1, 2))")
    for features, name in (("paper", "mine"), ("custom.f", "mine-f")):
        cli(*PREPARE_COMMAND, "--features", features, "--find", "red")
        cli(*PREPARE_COMMAND, "--features", features)
        assert alenv.load_task(name).prompt.words == ("red",)


def test_invalid_description_is_rejected_before_embedding(cli_error, embedded_frames):
    assert "?!" in cli_error(*PREPARE_COMMAND, "--find", " ?! ")
    assert "photo.JPG" in cli_error(*PREPARE_COMMAND, "--find", "shots/photo.JPG")
    assert "missing" in cli_error("prepare", "description", "missing", "--find", "red")
    alenv.save_task(make_query_task(), "arrays")
    cli_error("prepare", "description", "arrays", "--find", "red")
    assert alenv.load_task("arrays").prompt is None
    assert not embedded_frames
