"""Arrays as stored in a model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save


def pack(arrays: Mapping[str, NDArray[Any]]) -> bytes:
    """safetensors copies memory as it lies, and so would scramble a transposed or strided array."""
    return save({name: np.asarray(array, order="C") for name, array in arrays.items()})
