"""Conversion of the labels that users pass to `from_arrays`."""

from typing import Any

import numpy as np

from alenv.errors import AlenvError


def convert_label_array(name: str, value: Any) -> np.ndarray:
    """Convert the argument `name` to an array, without validating its shape or its values.

    Raises:
        AlenvError: If `value` is ragged, or has masked entries, which `np.asarray` would unmask.
    """
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        raise AlenvError(
            f"{name} has {np.ma.count_masked(value)} masked entries; expected none. "
            "Replace them with its filled() method."
        )
    try:
        return np.asarray(value)
    except ValueError as error:
        raise AlenvError(f"{name} must be one array; got rows of different lengths.") from error
