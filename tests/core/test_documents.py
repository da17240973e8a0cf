import numpy as np

from malsieve.core.documents import encode_json


def test_numbers_from_numpy_are_numbers():
    assert encode_json([np.float64(0.5), np.int64(2), np.True_, np.float64("nan")]) == b"[0.5,2,true,null]"
