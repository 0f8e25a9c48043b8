"""Atomic writes."""

import errno
from contextlib import contextmanager

import numpy as np
import pytest

from alenv import AlenvError
from alenv.utils.files import open_atomically, read_json, write_array, write_atomically, write_json


@contextmanager
def set_file_size_limit(byte_count):
    """Make writes beyond `byte_count` fail with EFBIG, as they fail with ENOSPC on a full disk."""
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize(
    ("write", "value"),
    [(write_array, np.zeros(300)), (write_array, np.zeros(30_000)), (write_atomically, "x" * 2000)],
    ids=["buffered array", "large array", "text"],
)
def test_failed_write_reports_errno_and_path_and_keeps_the_old_file(tmp_path, write, value):
    path = tmp_path / "entry"
    path.write_bytes(b"old")
    with pytest.raises(OSError) as error_info, set_file_size_limit(1000):
        write(path, value)
    assert (error_info.value.errno, error_info.value.filename) == (errno.EFBIG, str(path))
    assert [(p, p.read_bytes()) for p in tmp_path.iterdir()] == [(path, b"old")]


def test_interrupted_write_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_atomically(tmp_path / "entry") as file:
        file.write(b"partial")
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("order", "CF")
def test_array_file_equals_that_of_numpy(tmp_path, order):
    array = np.arange(24, dtype=np.float16).reshape(2, 3, 4).copy(order)
    write_array(tmp_path / "actual.npy", array)
    np.save(tmp_path / "expected.npy", array)
    assert (tmp_path / "actual.npy").read_bytes() == (tmp_path / "expected.npy").read_bytes()


def test_path_that_is_not_utf8_survives_a_json_round_trip(tmp_path):
    path, name = tmp_path / "settings.json", b"caf\xe9\\".decode(errors="surrogateescape")
    write_json(path, [name, "café"])
    assert read_json(path) == [name, "café"]
    path.write_bytes(b'["caf\xe9\\\\"]')
    assert read_json(path, allow_raw_bytes=True) == [name]
    with pytest.raises(AlenvError):
        read_json(path)
