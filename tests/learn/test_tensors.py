import numpy as np
from safetensors.numpy import load

from malsieve.learn.tensors import pack


def test_arrays_come_back_the_same_however_they_lay_in_memory():
    grid = np.arange(6, dtype=np.float32).reshape(2, 3)
    arrays = {"plain": grid, "transposed": grid.T, "strided": grid[:, 1], "scalar": np.array(7)}
    loaded = load(pack(arrays))
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)
