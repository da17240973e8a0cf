"""Seeded damage to a file."""

_EDGE_VALUES = (b"\0" * 4, b"\xff" * 4, b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"\xfe\xff\xff\xff", b"\xff" * 8)


def mutated(data, random):
    """One to four changes, which favour the two ends, since headers and directories lie there."""
    data = bytearray(data)
    for _ in range(random.randint(1, 4)):
        reach = min(len(data), random.choice((64, 512, len(data))))
        at = random.randint(0, reach)
        at = random.choice((at, len(data) - at))
        match random.randrange(7):
            case 0:
                del data[at:]
            case 1:
                del data[at : at + random.randint(1, 32)]
            case 2:
                data[at:at] = random.randbytes(random.randint(1, 32))
            case 3:
                start = random.randint(0, len(data))
                data[at:at] = data[start : start + random.randint(1, 512)]
            case 4:
                value = random.choice(_EDGE_VALUES)
                data[at : at + len(value)] = value
            case _:
                data[at : at + 1] = random.randbytes(1)
    return bytes(data)
