"""Random sequences of a user's actions and of kills, against a model of what must be stored."""

import shutil
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest

from alenv.utils.files import hash_file
from tests.suggest.helpers import (
    CLASS_NAMES,
    OUTPUT_DIRECTORY,
    run_project,
    write_export,
    write_file,
    write_frames,
)

DRIVE_COUNT, FRAME_COUNT = 3, 5


class Killed(BaseException):
    """Ends a command at the point where its process would have died."""


@contextmanager
def stop_at_step(operation_number):
    """Kill the block before its nth rename or deletion, and discard the effects of its cleanup."""
    counter, snapshot = count(1), Path("snapshot")

    def wrap_operation(operation):
        def run_operation(path, *arguments, **keywords):
            if Path(path).is_relative_to(OUTPUT_DIRECTORY) and next(counter) == operation_number:
                shutil.copytree(OUTPUT_DIRECTORY, snapshot)
                raise Killed
            return operation(path, *arguments, **keywords)

        return run_operation

    names = ("rename", "replace", "unlink", "rmdir")
    operations = {name: wrap_operation(getattr(Path, name)) for name in names}
    with patch.multiple(Path, **operations), suppress(Killed):
        yield
    if snapshot.exists():
        shutil.rmtree(OUTPUT_DIRECTORY)
        snapshot.rename(OUTPUT_DIRECTORY)


class ProjectModel:
    """A user, and what the project must contain. Frames are identified by their content."""

    def __init__(self, seed):
        self.rng, self.file_numbers = np.random.default_rng(seed), count()
        self.drives = [Path(f"drive{index}") for index in range(DRIVE_COUNT)]
        for index, drive in enumerate(self.drives):
            write_frames(drive, 10 * index, FRAME_COUNT)
        self.drive, self.class_name = self.drives[0], "rock"
        self.boxes, self.offered_ids, self.frame_ids_by_line = {}, set(), {}
        self.exports = {}  # path: (the frame id of each name, the boxes of each name)
        self.used_boxes = set()
        write_file("skip.txt", "")
        self.import_export()

    def choose_item(self, items):
        return list(items)[self.rng.integers(len(items))]

    def list_frames(self):
        return {path.name: hash_file(path) for path in sorted(self.drive.iterdir())}

    def draw_boxes(self):
        """Draw boxes that no other frame has, as a person would."""
        while True:
            patches = tuple(self.rng.permutation(12)[:2].tolist())
            if patches not in self.used_boxes:
                self.used_boxes.add(patches)
                return dict(zip(CLASS_NAMES, patches))

    def run_command(self, **arguments):
        """Run a command. One in three is first killed, and then repeated."""
        arguments |= {"frames": str(self.drive), "obstacle": self.class_name, "exclude": "skip.txt"}
        if self.rng.random() < 1 / 3:
            with stop_at_step(self.rng.integers(1, 25)):
                run_project(**arguments)
        self.check_result(run_project(**arguments))

    def check_result(self, result):
        excluded_ids = set(self.frame_ids_by_line.values())
        inputs = result.inputs
        actual = {
            inputs.pool[index].frame_id: np.flatnonzero(inputs.get_patch_labels(index)).tolist()
            for index in inputs.labeled_indices
        }
        expected = {
            frame_id: [boxes[self.class_name]] if boxes else []
            for frame_id, boxes in self.boxes.items()
            if frame_id not in excluded_ids
        }
        assert actual == expected
        assert excluded_ids.isdisjoint(entry.frame_id for entry in inputs.pool)
        assert set(inputs.offered_frame_ids) == self.offered_ids
        assert (OUTPUT_DIRECTORY / "detector.json").exists() == any(expected.values())

    def import_export(self):
        """Annotate two frames of the drive, and list a third without a shape."""
        frame_ids = self.list_frames()
        *drawn_names, empty_name = self.rng.permutation(list(frame_ids))[:3].tolist()
        boxes = {name: self.draw_boxes() for name in drawn_names} | {empty_name: {}}
        path, is_complete = Path(f"exports/{next(self.file_numbers)}.json"), self.rng.random() < 0.2
        if is_complete:  # the flag covers only this export
            path = Path(path.name)
        write_export(path, boxes)
        self.exports[path] = frame_ids, boxes
        for name in boxes:
            if boxes[name] or is_complete or frame_ids[name] in {*self.boxes, *self.offered_ids}:
                self.boxes[frame_ids[name]] = boxes[name]
        self.run_command(masks=[str(path if is_complete else path.parent)], is_complete=is_complete)

    def update_export(self):
        """Move one frame's boxes in any earlier export, whichever drive is current."""
        if self.exports:
            path = self.choose_item(self.exports)
            frame_ids, boxes = self.exports[path]
            name = next(iter(boxes))
            self.boxes[frame_ids[name]] = boxes[name] = self.draw_boxes()
            write_export(path, boxes)
            self.run_command(masks=[str(path)])

    def delete_export(self):
        if self.exports:
            path = self.choose_item(self.exports)
            path.unlink()
            del self.exports[path]
            self.run_command()

    def move_export(self):
        if self.exports:
            path = self.choose_item(self.exports)
            new_path = path.rename(path.with_stem(str(next(self.file_numbers))))
            self.exports[new_path] = self.exports.pop(path)
            self.run_command(masks=[str(new_path)])

    def shuffle_frame_names(self):
        first, second = (
            self.drive / name for name in self.rng.permutation(list(self.list_frames()))[:2]
        )
        first.rename("swapped")
        second.rename(first)
        Path("swapped").rename(second)
        self.run_command()

    def move_drive(self):
        index = self.drives.index(self.drive)
        self.drive = self.drives[index] = self.drive.rename(f"renamed{next(self.file_numbers)}")
        self.run_command()

    def select_drive(self):
        """Name another drive, sometimes after deleting this one, and pass every export again."""
        previous_drive = self.drive
        self.drive = self.choose_item(self.drives)
        if self.drive != previous_drive and self.rng.random() < 0.3:
            shutil.rmtree(previous_drive)
            self.drives.remove(previous_drive)
        self.run_command(masks=list(map(str, self.exports)))

    def set_class(self):
        self.class_name = CLASS_NAMES[1 - CLASS_NAMES.index(self.class_name)]
        self.run_command()

    def update_exclusions(self):
        if len(self.frame_ids_by_line) > 1:
            del self.frame_ids_by_line[self.choose_item(self.frame_ids_by_line)]
        else:  # by the name of its copy, which no other frame has ever had
            name, frame_id = self.choose_item(self.list_frames().items())
            self.frame_ids_by_line[f"{Path(name).stem}-{frame_id[:8]}.png"] = frame_id
        write_file("skip.txt", "\n".join(self.frame_ids_by_line))
        self.run_command()

    def select_frame(self):
        """Select a frame. A killed round must have happened completely, or not at all."""
        unavailable_ids = {*self.boxes, *self.offered_ids, *self.frame_ids_by_line.values()}
        if available_ids := set(self.list_frames().values()) - unavailable_ids:
            with stop_at_step(self.rng.integers(1, 40)):
                run_project(k=1)
            result = run_project()
            new_ids = set(result.inputs.offered_frame_ids) - self.offered_ids
            assert new_ids <= available_ids
            self.offered_ids |= new_ids
            for pattern in ("round-??/*", "round-??.csv", "round-??.jpg"):
                assert len(list(OUTPUT_DIRECTORY.glob(pattern))) == len(self.offered_ids)
            self.check_result(result)


ACTIONS = [
    ProjectModel.import_export,
    ProjectModel.import_export,
    ProjectModel.update_export,
    ProjectModel.delete_export,
    ProjectModel.move_export,
    ProjectModel.shuffle_frame_names,
    ProjectModel.move_drive,
    ProjectModel.select_drive,
    ProjectModel.select_drive,
    ProjectModel.set_class,
    ProjectModel.update_exclusions,
    ProjectModel.select_frame,
]


@pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]
)
def test_project_matches_the_model(working_directory, monkeypatch, seed):
    monkeypatch.setattr("alenv.suggest.rounds.plot_progress", lambda *_: None)  # it is slow
    model = ProjectModel(seed)
    for action in model.rng.permutation(2 * ACTIONS):
        action(model)


@pytest.mark.slow
def test_kill_at_any_operation_leaves_the_whole_round_or_none(working_directory, monkeypatch):
    monkeypatch.setattr("alenv.suggest.rounds.plot_progress", lambda *_: None)
    write_frames("drive", 0)
    write_export("export.json", {"0.png": {"rock": 1}})
    outcomes = set()
    for operation_number in count(1):
        shutil.rmtree(OUTPUT_DIRECTORY, ignore_errors=True)
        result = None
        with stop_at_step(operation_number):
            result = run_project(frames="drive", masks=["export.json"], obstacle="rock", k=1)
        if result:
            break
        inputs = run_project(frames="drive", masks=[""]).inputs
        copy_count = len(list(OUTPUT_DIRECTORY.glob("round-01/*")))
        outcomes.add((len(inputs.labeled_indices), len(inputs.pending_indices), copy_count))
    assert outcomes == {(0, 0, 0), (1, 1, 1)}
