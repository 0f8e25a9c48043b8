from tests.fixtures.datasets import empty_data_directory  # noqa: F401
