"""The mnemonics of a file as it stands."""

from collections.abc import Iterable, Iterator
from itertools import islice

from malsieve.core.errors import Abstain
from malsieve.features.opcodes.disassembly import disassemble
from malsieve.features.opcodes.listing import read_listing
from malsieve.formats.code import read_code
from malsieve.formats.sample import Sample

MOST_OPCODES = 100_000
FEWEST_OPCODES = 100


def read_opcodes(sample: Sample) -> list[str]:
    """Call it as `sample.view(read_opcodes)`."""

    code = sample.view(read_code)
    names = disassemble(sample, code) if code else read_listing(sample)
    opcodes = list(islice(without_padding(names), MOST_OPCODES))
    if len(opcodes) < FEWEST_OPCODES:
        raise Abstain(f"it has {len(opcodes)} instructions, and {FEWEST_OPCODES} are needed")
    return opcodes


def without_padding(names: Iterable[str]) -> Iterator[str]:
    """Drops every nop, and the breakpoints between functions: those in a run, or that nothing falls into."""
    previous, traps = "", 0
    for name in names:
        if name == "int":
            traps += 1
        elif name != "nop":
            if traps == 1 and previous not in ("ret", "jmp"):
                yield "int"
            previous, traps = name, 0
            yield name


def describe_run(opcodes: list[str], run: str) -> str:
    """Words for a feature that is one mnemonic, or several with spaces between."""
    wanted = run.split()
    count = sum(
        opcodes[at : at + len(wanted)] == wanted for at, name in enumerate(opcodes) if name == wanted[0]
    )
    return f"`{run}` occurs {count:,} times in {len(opcodes):,} instructions"
