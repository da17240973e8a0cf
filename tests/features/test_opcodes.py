import random
import shutil
import subprocess
from pathlib import Path

import pytest

from malsieve.core.errors import Abstain
from malsieve.core.mnemonics import spell
from malsieve.features.opcodes.static import MOST_OPCODES, read_opcodes, without_padding
from malsieve.features.sets import FEATURE_SETS
from malsieve.formats.sample import Sample
from tests.programs import elf

# push ebp; mov ebp,esp; je; rep stosd; movzx; shl; nop; lock xadd; ret; int3; int3
FUNCTION = bytes.fromhex("55 89e5 7400 f3ab 0fb6c0 d1e0 90 f00fc108 c3 cccc")
NAMES = ["push", "mov", "je", "rep", "movzx", "shl", "lock", "ret"]
IDA = """.text:00401000                   sub_401000 proc near ; CODE XREF: start+5
.text:00401000 55                   push    ebp
.text:00401001 8B EC                mov     ebp, esp
.text:00401003 74 00                jz      short loc_401005
.text:00401005                   loc_401005:
.text:00401005 F3 AB                rep stosd
.text:00401007 0F B6 C0             movzx   eax, al
.text:0040100A D1 E0                sal     eax, 1
.text:0040100D F0 0F C1 08          lock xadd [eax], ecx
.text:00401011 C3                   retn
.text:00401012 CC CC                align 4
.data:00402000 41 00             aA db 'A',0
"""
BARE = ["PUSH", "mov", "jz", "rep", "movzbl", "sall", "nop", "lock", "retn", "int3", "int3"]


def opcodes(data):
    return read_opcodes(Sample(data))


@pytest.mark.parametrize(
    "data",
    [
        (IDA * 20).encode(),
        "\n".join(BARE * 20).encode(),
        "\r\n".join(BARE * 20).encode("utf-8-sig"),
        "\r\n".join(BARE * 20).encode("utf-16"),
        " ".join(BARE * 20).encode(),
        ",".join(BARE * 20).encode(),
    ],
    ids=["ida", "lines", "notepad", "powershell", "spaces", "commas"],
)
def test_text_has_the_spelling_of_the_disassembler(data):
    assert opcodes(data) == NAMES * 20 == opcodes(elf(FUNCTION * 20, "x86"))[-160:]


@pytest.mark.parametrize("syntax", [[], ["-Mintel"], ["--no-show-raw-insn"]])
def test_objdump_gives_the_same_sequence(syntax):
    if not shutil.which("objdump") or not shutil.which("ls"):
        pytest.skip("needs binutils")
    program = Path(shutil.which("ls"))
    assert opcodes(subprocess.check_output(["objdump", "-d", *syntax, program])) == opcodes(
        program.read_bytes()
    )


@pytest.mark.parametrize("name", ["t32", "t64", "t64-arm"])
def test_real_programs_are_closest_to_their_compiler(name, launchers):
    scores = FEATURE_SETS["hmm-scores"].extract(Sample(launchers[name].read_bytes())).numbers
    expected = {"t32": "x86", "t64": "x64", "t64-arm": "arm64"}[name]
    assert max(scores, key=scores.get) == f"llpo:msvc-{expected}"


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (elf(FUNCTION), "100 are needed"),
        (elf(random.Random(0).randbytes(9000)), "packed"),
        (elf(FUNCTION * 50, "mips"), "not for x86"),
        (
            b"and so we add a line of prose\nor two, and not a test of code\n" * 5 + b"That is all.\n" * 200,
            "neither",
        ),
        (b"", "neither"),
    ],
    ids=["short", "packed", "mips", "prose", "empty"],
)
def test_abstains(data, reason):
    with pytest.raises(Abstain, match=reason):
        opcodes(data)


def test_abstains_on_upx_and_dotnet(clamav_testfiles, corpus):
    with pytest.raises(Abstain, match="packed"):
        opcodes((clamav_testfiles / "clam-upx.exe").read_bytes())
    with pytest.raises(Abstain, match="managed"):
        opcodes(next((corpus / "pe").glob("*mcs.exe")).read_bytes())


def test_the_budget_bounds_a_long_program():
    assert len(opcodes(elf(FUNCTION * 100_000))) == MOST_OPCODES


def test_a_lone_interrupt_is_not_padding():
    assert list(without_padding(["mov", "int", "ret", "int", "push"])) == ["mov", "int", "ret", "push"]


def test_spelling_is_stable_and_spares_other_words():
    words = ["setnle", "cmovz", "stosd", "pushad", "cmpltsd", "fildll", "movslq", "sub", "bl", "NtOpenFile"]
    spelt = ["setg", "cmove", "stos", "pusha", "cmps", "fild", "movsx", "sub", "bl", "ntopenfile"]
    assert list(map(spell, words)) == list(map(spell, spelt)) == spelt
