import pytest

from tests.fixtures.tasks import make_frame, save_image, write_drive
from tests.fixtures.video import LABEL_ARGUMENTS, PAPER_ARGUMENTS, run_suggest


@pytest.fixture
def trained_detector(cli, monkeypatch):
    """Run one round on ten frames, five of them labelled, which writes `suggestions/`."""
    monkeypatch.setattr("alenv.suggest.rounds.plot_progress", lambda *_: None)  # it is slow
    write_drive(10, mask_path=None)
    for index in range(5):
        save_image(make_frame(index)[1], f"masks/frame{index}.png")
    run_suggest(cli, "images", "-k", 5, "--agent", "random", *PAPER_ARGUMENTS, *LABEL_ARGUMENTS)
