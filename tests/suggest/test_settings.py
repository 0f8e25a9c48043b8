"""The stored options of `alenv suggest`, and their overrides."""

import json
from pathlib import Path

import pytest

from alenv.suggest.settings import Settings
from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE, make_frame, save_image, write_drive
from tests.fixtures.video import LABEL_ARGUMENTS, PAPER_ARGUMENTS, read_offered_names, run_suggest


def test_stored_settings_work_from_any_working_directory(cli, monkeypatch, working_directory):
    write_drive(12, "work/images/{}.png", None)
    save_image(make_frame(0)[1], "work/masks/0.png")
    for directory in ("work", "."):
        Path(directory, "mine.py").write_text(FIRST_LEGAL_AGENT_SOURCE)
    monkeypatch.chdir("work")
    agent_arguments = ("agent.skip=1", "--agent", "mine.Mine")
    run_suggest(cli, "images", "-k", 2, *agent_arguments, *PAPER_ARGUMENTS, *LABEL_ARGUMENTS)
    assert read_offered_names(1) == ["2.png", "3.png"]
    save_image(make_frame(2)[1], "masks/2.png")
    monkeypatch.chdir(working_directory)
    Path("work").rename("moved")
    result, _ = run_suggest(cli, "--out", "moved/suggestions", "--agent", "mine.Mine")
    assert len(result.inputs.labeled_indices) == 2
    assert read_offered_names(2, "moved/suggestions") == ["4.png", "5.png"]
    run_suggest(cli, "agent.skip=0", "--out", "moved/suggestions", "--agent", "mine.Mine")
    assert read_offered_names(3, "moved/suggestions") == ["1.png", "6.png"]


def test_overrides_reset_the_settings_that_depend_on_them():
    first = Settings().apply_overrides({"frames": "a", "parameters": {"k": 3}, "model": "b/c"})
    assert (first.features, first.agent_name) == ("dinov2", "scout")
    merged = first.apply_overrides({"parameters": {"variety": 0}})
    assert merged.parameters == {"k": 3, "variety": 0}
    second = first.apply_overrides({"find": ["cone"], "features": "paper"})
    assert (second.agent_name, second.parameters, second.model) == ("prompted", {}, "")
    assert second.apply_overrides({"find": [""]}).agent_name == "scout"
    assert second.category_name == "cone"
    with_class_names = second.apply_overrides({"masks": ["m"], "obstacle": "Rock,log"})
    assert with_class_names.apply_overrides({"obstacle": "255"}).category_name == "Rock"


@pytest.mark.parametrize(
    "change",
    [
        {"agent": "untrusted.Mine"},
        {"features": "untrusted.Mine"},
        {"agent": "uncertainty", "parameters": {"start": "untrusted.Mine"}},
        {"agent": "uncertainty", "parameters": {"start": {"_target_": "untrusted.Mine"}}},
        {"agent": "uncertainty", "parameters": {"start": "bald", "start.start": "untrusted.Mine"}},
        {"agent": "uncertainty", "parameters": {"k": [{"_target_": "untrusted.Mine"}]}},
    ],
)
def test_module_that_only_the_stored_settings_name_is_not_imported(cli_error, change):
    write_drive(2, mask_path=None)
    Path("untrusted.py").write_text("open('imported', 'w').close()")
    Path("suggestions").mkdir()
    stored = {"format": 1, "frames": "../images", "features": "paper"} | change
    Path("suggestions/settings.json").write_text(json.dumps(stored))
    assert "untrusted.Mine" in cli_error("suggest")
    assert not Path("imported").exists()


def test_stored_built_in_part_and_its_parameters_need_no_confirmation():
    parameters = {"start": "scout", "start.variety": 0.5, "k": 3}
    Settings(agent="uncertainty", parameters=parameters).check_imports({})
