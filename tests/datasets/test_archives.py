"""Preparation from invalid archives."""

import shutil
import tarfile
import zipfile
from pathlib import Path

import pytest

from alenv.datasets import archives
from tests.fixtures.datasets import write_dataset

pytestmark = pytest.mark.usefixtures("empty_data_directory")


@pytest.fixture
def archive_path():
    """A valid zip of the synthetic scenes8."""
    return Path(shutil.make_archive("scenes8", "zip", write_dataset("scenes8")))


@pytest.mark.parametrize("member", ["../escaped.jpg", "{}/escaped.jpg", "a\\..\\..\\escaped.jpg"])
def test_member_outside_the_archive_root_is_rejected(cli_error, working_directory, member):
    member = member.format(working_directory.as_posix())
    with zipfile.ZipFile("invalid.zip", "w") as zip_file:
        zip_file.writestr(member, b"x")
    with tarfile.open("invalid.tar", "w") as tar_file:
        tar_file.addfile(tarfile.TarInfo(member))
    for archive_name in ("invalid.zip", "invalid.tar"):
        assert "escaped.jpg" in cli_error("prepare", "scenes8", archive_name)
    assert not list(Path().rglob("escaped.jpg"))


def test_truncated_archive_is_rejected(cli_error, archive_path):
    Path("truncated.zip").write_bytes(archive_path.read_bytes()[:500])
    assert "truncated.zip" in cli_error("prepare", "scenes8", "truncated.zip")


@pytest.mark.parametrize(
    ("limit_name", "limit", "expected_text"),
    [("MAX_EXTRACTED_BYTES", 1000, "1,000 bytes"), ("MAX_MEMBER_COUNT", 3, " 3 files")],
)
def test_archive_above_a_limit_is_rejected(
    cli_error, monkeypatch, archive_path, limit_name, limit, expected_text
):
    monkeypatch.setattr(archives, limit_name, limit)
    assert expected_text in cli_error("prepare", "scenes8", archive_path)
