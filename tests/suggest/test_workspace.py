"""The output directory of `alenv suggest`: errors, corruption, format 1 and concurrency."""

import json
import shutil
import sys
import threading
from pathlib import Path

import pytest

from alenv.cli import main
from alenv.detection import output_directory
from tests.fixtures.tasks import make_frame, save_image, write_drive
from tests.fixtures.video import (
    LABEL_ARGUMENTS,
    PAPER_ARGUMENTS,
    read_copy_paths,
    read_csv,
    read_directory_tree,
    read_offered_names,
    run_suggest,
    write_coco_export,
)

RANDOM_ARGUMENTS = (*PAPER_ARGUMENTS, "--agent", "random")


def test_missing_extra_fails_with_its_install_command_and_writes_nothing(cli_error, monkeypatch):
    for module_name in ("torch", "transformers", "huggingface_hub"):
        monkeypatch.setitem(sys.modules, module_name, None)
    write_drive(2, mask_path=None)
    assert "pip install -e '.[dinov2]'" in cli_error("suggest", "images")
    assert not Path("suggestions").exists()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (("--agent", "manual"), "--agent=manual"),
        (("--agent", "prompted"), "--find"),
        (("agent.typo=1",), "typo"),
        (("other",), "other"),
        (("--masks", "masks"), "--obstacle"),
        (("--obstacle", "5"), "--masks"),
        (LABEL_ARGUMENTS, "other7.png"),
        (("--masks", "missing", "--obstacle", "5"), "missing"),
        (("--masks", "suggestions/round-01", "--obstacle", "5"), "round-01"),
        (("--exclude", "missing"), "--exclude=missing"),
        (("--fps", "2"), "--fps=2"),
        (("--find", "photo.jpg"), "--find=photo.jpg"),
        (("--complete",), "--complete"),
        (("--forget", "missing"), "--forget=missing"),
    ],
)
def test_invalid_input_modifies_no_file(cli, cli_error, arguments, expected):
    write_drive(3, mask_path=None)
    save_image(make_frame(2)[1], "masks/other7.png")
    run_suggest(cli, "images", "-k", 1, *RANDOM_ARGUMENTS)
    original_tree = read_directory_tree()
    assert expected in cli_error("suggest", "images", *arguments)
    message = cli_error("suggest", "images", "--out", "new", *RANDOM_ARGUMENTS, *arguments)
    assert expected in message or expected == "round-01"  # another directory's copies fail later
    assert read_directory_tree() == original_tree


@pytest.mark.parametrize("name", ["progress.png", ".partial/a.png", ".ready/a.png"])
def test_first_round_does_not_overwrite_an_unrelated_file(cli_error, name):
    write_drive(2, mask_path=None)
    save_image(make_frame(0)[0], name)
    original_tree = read_directory_tree()
    assert Path(name).parts[0] in cli_error("suggest", "images", "--out", ".", *RANDOM_ARGUMENTS)
    assert read_directory_tree() == original_tree


def test_later_round_does_not_delete_a_file_that_the_user_added(cli, cli_error):
    write_drive(4, mask_path=None)
    run_suggest(cli, "images", "-k", 1, *RANDOM_ARGUMENTS)
    Path("suggestions/skipped.csv").write_text("my notes")
    assert "skipped.csv" in cli_error("suggest")
    assert Path("suggestions/skipped.csv").read_text() == "my notes"


def test_reverting_rounds_overwrites_no_earlier_round(cli):
    write_drive(6, mask_path=None)
    for arguments in ((), (), ("--again",)):
        run_suggest(cli, "images", "-k", 3, *RANDOM_ARGUMENTS, *arguments)
    assert sorted(read_offered_names(3)) == sorted(read_offered_names(2))
    first_names = read_offered_names(1)
    Path("suggestions/offered.json").unlink()
    write_coco_export(read_copy_paths(2)[:1], "export.json")
    run_suggest(cli, "-k", 6, "--masks", "export.json", "--obstacle", "pot")
    assert (read_offered_names(1), len(read_offered_names(4))) == (first_names, 5)


def test_corrupt_caches_are_rebuilt_and_corrupt_state_files_fail(cli, cli_error, monkeypatch):
    monkeypatch.setenv("ALENV_DATA", "data")
    write_drive(6, mask_path=None)
    run_suggest(cli, "images", "-k", 3, *RANDOM_ARGUMENTS)
    feature_paths = sorted(Path("data/cache").glob("*/*.npy"))[::2]
    for index, path in enumerate([*feature_paths, *Path("suggestions/.index").iterdir()]):
        path.write_bytes(path.read_bytes()[: 100 * index])
    run_suggest(cli, "--again")
    assert read_offered_names(2) == read_offered_names(1)
    for name in ("labelled.json", "settings.json", "offered.json"):
        for content in ("3", "[1]", '["ab"]', "{", '{"format": 9}', '{"format": 1, "frames": 1}'):
            Path("suggestions", name).write_text(content)
            assert name in cli_error("suggest", "images")


def test_replaced_image_is_rescanned(cli):
    write_drive(2, mask_path=None)
    run_suggest(cli, "images", *RANDOM_ARGUMENTS)
    save_image(make_frame(4)[0], "images/frame1.png")
    run_suggest(cli)
    assert read_offered_names(2) == ["frame1.png"]


def test_format_1_directory_keeps_its_history_and_its_extractor(cli, working_directory):
    fixture_directory = Path(__file__).parents[1] / "format1/drive"
    shutil.copytree(fixture_directory, working_directory, dirs_exist_ok=True)
    (cache_directory,) = Path("suggestions/.cache").iterdir()
    original_tree = read_directory_tree("suggestions")
    del original_tree[Path("suggestions/offered.json")]
    (cache_directory / "tmpx").mkdir()
    (cache_directory / "tmpx/pool").write_text("the temporary file of a killed process")
    result, stdout = run_suggest(cli, "frames", "-k", 2)
    assert (result.uses_format_1_features, result.inputs.settings.features) == (True, "paper")
    assert "--features dinov2" in stdout
    assert len(result.inputs.pending_indices) == 3
    assert not run_suggest(cli)[0].uses_format_1_features
    names = [name for round_number in (1, 2, 3, 4) for name in read_offered_names(round_number)]
    assert sorted(names) == [f"{index}.jpg" for index in range(6)]
    assert original_tree.items() <= read_directory_tree("suggestions").items()
    assert not (cache_directory / "tmpx").exists()
    assert json.loads(Path("suggestions/offered.json").read_text())["format"] == 2


def test_killed_process_leaves_a_complete_round_or_none(cli, monkeypatch):
    write_drive(6, mask_path=None)
    run_suggest(cli, "images", "-k", 2, *RANDOM_ARGUMENTS)
    with monkeypatch.context() as patch:  # the outputs are committed, but none is published
        patch.setattr(output_directory, "_publish_outputs", lambda directory: None)
        run_suggest(cli)
    shutil.copytree("suggestions", "uncommitted")
    Path("uncommitted/.ready").rename("uncommitted/.partial")
    Path("suggestions/.ready/offered.json").replace("suggestions/offered.json")
    for directory, pending_count, round_count in (("uncommitted", 2, 2), ("suggestions", 4, 3)):
        result, _ = run_suggest(cli, "--out", directory)
        assert len(result.inputs.pending_indices) == pending_count
        round_numbers = range(1, round_count + 1)
        names = {name for number in round_numbers for name in read_offered_names(number, directory)}
        assert len(names) == 2 * round_count == len(list(Path(directory).glob("round-*/*")))
        assert {path.name for path in Path(directory).glob(".*")} <= {
            ".index",
            ".lock",
            ".alenv-suggest.json",
        }


def test_concurrent_commands_wait_for_the_lock(working_directory, caplog):
    def count_lock_warnings():
        return sum(record.name == output_directory.__name__ for record in caplog.records)

    write_drive(6, mask_path=None)
    arguments = ["suggest", "images", "-k", "3", *RANDOM_ARGUMENTS]
    threads = [threading.Thread(target=main, args=[arguments]) for _ in range(2)]
    with output_directory.lock_directory(Path("suggestions")):
        for thread in threads:
            thread.start()
        while count_lock_warnings() < 2 and all(thread.is_alive() for thread in threads):
            threads[0].join(0.01)
        assert not list(Path("suggestions").glob("round*"))
    for thread in threads:
        thread.join()
    assert count_lock_warnings() == 2
    rows = [row for number in (1, 2) for row in read_csv(f"suggestions/round-0{number}.csv")]
    assert len({row["frame"] for row in rows}) == 6
