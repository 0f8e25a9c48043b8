import pytest


@pytest.fixture(autouse=True)
def isolated_directory(working_directory):
    """Run every test in an empty working directory, since the tests use relative paths."""
