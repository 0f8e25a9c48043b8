"""Reporting of unreadable frames."""

from pathlib import Path

import pytest

from tests.fixtures.tasks import write_drive


@pytest.mark.parametrize("first_byte_count", [0, 1000])
def test_prepare_lists_every_unreadable_frame(cli_error, first_byte_count):
    write_drive(10, "images/frame{}.jpg")
    for index, byte_count in ((2, first_byte_count), (7, 1000)):
        path = Path(f"images/frame{index}.jpg")
        path.write_bytes(path.read_bytes()[:byte_count])
    label_arguments = ("--masks", "masks", "--obstacle", "5")
    message = cli_error("prepare", "masks", "--name", "bad", "--images", "images", *label_arguments)
    assert "frame2.jpg" in message
    assert "frame7.jpg" in message
