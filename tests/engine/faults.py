"""A layer that fails as parsers do, on a marker in the file. Workers import it from here."""

import ctypes
import os
import re

from malsieve.core.clock import CLOCK
from malsieve.core.errors import Abstain
from malsieve.detectors.layer import NOTHING, Layer


class FaultyLayer(Layer):
    name = "faulty"
    version = "1"

    def inspect(self, sample):
        match sample.data[:16].strip():
            case b"hang":
                re.match(r"(a+)+b", "a" * 100)  # in C, holding the GIL
            case b"segfault":
                ctypes.string_at(0)
            case b"exit":
                os._exit(0)
            case b"hoard":
                bytearray(8 << 30)
            case b"raise":
                raise IndexError("off the end")
            case b"abstain":
                raise Abstain("it is too short")
            case b"print":
                os.write(1, b"noise from a library\n")
            case b"slow set-up":
                with CLOCK.paused():
                    os.system("sleep 1.6")
        return NOTHING
