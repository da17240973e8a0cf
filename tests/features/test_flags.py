import random
import runpy
import struct
import sys
import zlib
from pathlib import Path

import pefile
import pytest

from malsieve.core.errors import Abstain
from malsieve.features import entry_bytes
from malsieve.features.flags.catalogue import FLAGS, clean_count, raised
from malsieve.features.sets import FEATURE_SETS
from malsieve.formats.sample import Sample
from malsieve.learn.model import Model
from malsieve.learn.table import Table
from malsieve.store.models import SHIPPED
from tests.conftest import ROOT
from tests.formats.containers.build import pdf_of, pdf_stream, with_macro


def flags_of(data):
    return {flag.name: hit for flag, hit in raised(Sample(bytes(data))).items()}


@pytest.fixture
def launcher(launchers):
    return pefile.PE(data=launchers["t32"].read_bytes(), fast_load=True)


def starting_with(launcher, code):
    launcher.set_bytes_at_rva(launcher.OPTIONAL_HEADER.AddressOfEntryPoint, bytes.fromhex(code))
    return bytes(launcher.write())


def test_the_documented_tables_are_those_of_the_code():
    recipe = runpy.run_path(str(ROOT / "recipes" / "flags.py"))
    assert recipe["PAGE"].read_text("utf-8").partition(recipe["MARK"])[2] == recipe["tables"]()


def test_names_are_unique_and_no_clean_file_raised_an_alert():
    for kind, flags in FLAGS.items():
        assert len({flag.name for flag in flags}) == len(flags)
        assert not any(clean_count(kind, flag)[0] for flag in flags if flag.alert)


def test_an_ordinary_program_raises_only_common_flags(launchers):
    assert set(flags_of(launchers["t64"].read_bytes())) == {"64-bit", "no-cfg", "unsigned"}


def test_every_type_fills_the_same_columns(launchers):
    extract = FEATURE_SETS["flags"].extract
    program, document = extract(Sample(launchers["t64"].read_bytes())), extract(Sample(pdf_of()))
    assert list(program.numbers) == list(document.numbers)
    assert (program.numbers["64-bit"], sum(document.numbers.values())) == (1, 0)


def test_a_changed_section_is_named_and_located(launcher):
    code = launcher.sections[0]
    code.Characteristics |= 0x8000_0000
    launcher.set_bytes_at_offset(code.PointerToRawData, random.Random(0).randbytes(code.SizeOfRawData))
    flags = flags_of(launcher.write())
    assert flags["writable-code"] == ("section .text", code.PointerToRawData)
    assert flags["packed-code"].offset == code.PointerToRawData


def test_a_section_without_a_legible_name_goes_by_its_address(launcher):
    launcher.sections[0].Name = b"u\xdb\x8a\x02"
    assert flags_of(launcher.write())["rare-section-name"][0] == "section @0x1000"


@pytest.mark.parametrize("tail", [b"", b"odd"])
def test_the_checksum_is_the_one_that_pefile_computes(launcher, tail):
    changed = pefile.PE(data=bytes(launcher.write()) + b"more" + tail, fast_load=True)
    assert flags_of(changed.write())["wrong-checksum"].detail.endswith(hex(changed.generate_checksum()))
    changed.OPTIONAL_HEADER.CheckSum = changed.generate_checksum()
    assert "wrong-checksum" not in flags_of(changed.write())


def test_what_follows_the_image(launchers):
    program = launchers["t32"].read_bytes()
    assert flags_of(program + program)["carries-program"] == ("overlay", len(program))
    assert flags_of(program + random.Random(0).randbytes(9000))["random-overlay"].offset == len(program)
    assert flags_of(program + "SBIEDLL".encode("utf-16-le"))["checks-sandbox"] == ("SBIEDLL", len(program))
    assert "cut-short" in flags_of(program[:-2000])


@pytest.mark.parametrize(
    ("code", "flag"),
    [
        ("80 36 01 46 e2 fa c3", "decrypts-itself"),
        ("e8 00000000 58 c3", "finds-own-address"),
        ("eb 00 eb 00 eb 00 c3", "chained-jumps"),
        ("60 61 c3", "saves-registers"),
        ("64 a1 30000000 c3", "bypasses-api"),
        ("27 c3", "rare-instruction"),
        ("e9 00000070", "invalid-code"),
    ],
)
def test_entry_code(launcher, code, flag):
    assert flag not in flags_of(launcher.write())
    entry = launcher.get_offset_from_rva(launcher.OPTIONAL_HEADER.AddressOfEntryPoint)
    assert flags_of(starting_with(launcher, code))[flag].offset == entry


@pytest.mark.parametrize("packer", ["upx", "mew", "aspack", "petite"])
def test_real_packers_raise_flags_that_clean_files_hardly_do(clamav_testfiles, packer):
    hits = raised(Sample((clamav_testfiles / f"clam-{packer}.exe").read_bytes()))
    assert sum(clean_count("pe", flag)[0] <= 10 for flag in hits) >= 3


@pytest.mark.skipif(sys.platform != "linux", reason="reads this Python's own ELF file")
def test_elf():
    program = bytearray(Path(sys.executable).read_bytes())
    assert not flags_of(program).keys() & {"no-sections", "spoilt-header", "writable-code", "cut-short"}
    (segments,) = struct.unpack_from("<Q", program, 32)
    first_load = next(at for at in range(segments, len(program), 56) if program[at : at + 4] == b"\1\0\0\0")
    program[first_load + 4], program[40:48] = 7, bytes(8)
    flags = flags_of(program)
    assert flags["writable-code"].offset == first_load
    assert "no-sections" in flags


def test_damaged_programs_never_break_a_flag(launchers):
    rng = random.Random(0)
    for path in [launchers["t32"], launchers["t64"], Path(sys.executable)] * 40:
        damaged = bytearray(path.read_bytes()[: rng.choice([700, 30_000, 200_000])])
        for _ in range(12):
            damaged[rng.randrange(4, 700)] = rng.choice([0, 255, rng.randrange(256)])
        if (sample := Sample(bytes(damaged))).type in FLAGS:
            assert all(0 <= (hit.offset or 0) <= len(damaged) for hit in raised(sample).values())


LAUNCH = b"<< /S /Launch /Win << /F (cmd.exe) /P (/c echo marker) >> >>"


@pytest.mark.parametrize(
    ("objects", "catalogue", "expected"),
    [
        ([], b"/OpenAction [3 0 R /Fit]", set()),
        ([LAUNCH], b"/OpenAction 4 0 R", {"launches", "launches-on-open"}),
        (
            [b"<< /S /GoTo /Next [4 0 R %b] >>" % LAUNCH],
            b"/AA << /WC 4 0 R >>",
            {"launches", "launches-on-open"},
        ),
        ([b"<< /Subtype /Link /A %b >>" % LAUNCH], b"", {"launches"}),
        ([b"<< /S /Launch /F << /F (cmd-reference.pdf) >> >>"], b"/OpenAction 4 0 R", {"launches"}),
        ([b"<< /AA << /K << /S /JavaScript /JS (AFDate_Keystroke) >> >> >>"], b"", {"script"}),
        (
            [
                b"<< /S /JavaScript /JS 5 0 R >>",
                pdf_stream(zlib.compress(b"eval('1')"), b"/Filter /FlateDecode"),
            ],
            b"/Names << /J#61vaScript << /Names [(a) 4 0 R] >> >>",
            {"script", "script-on-open", "script-decodes", "escaped-name"},
        ),
    ],
)
def test_pdf(objects, catalogue, expected):
    assert set(flags_of(pdf_of(*objects, catalogue=catalogue))) == expected


@pytest.mark.parametrize(
    ("source", "alerts"),
    [
        ('Sub AutoOpen()\n Shell "echo marker"\nEnd Sub', True),
        ('private sub workbook_open(): x = VBA. _\n   Chr(1): Call shell("echo"): End Sub', True),
        (
            'Sub Document_Open()\n Go\nEnd Sub\nSub Go()\n CreateObject("WScript.Shell").Run "echo"\nEnd Sub',
            True,
        ),
        ('Sub AutoOpen()\n Application.Run name\nEnd Sub\nSub Other()\n Shell "echo"\nEnd Sub', True),
        (
            'Declare Sub Go Lib "kernel32" Alias "WinExec" (a, b)\nSub Auto_Open()\n Go "echo", 0\nEnd Sub',
            True,
        ),
        ('Sub AutoOpen()\n MsgBox "Run Shell"\nEnd Sub\nSub Button_Click()\n Shell "echo"\nEnd Sub', False),
        ('Sub AutoOpen()\n \' Shell "echo"\n Rem Shell "echo"\nEnd Sub', False),
        (
            'Sub AutoOpen()\n Set shell = CreateObject("WScript.Shell")\n Application.Run "Tidy"\nEnd Sub',
            False,
        ),
        ('Sub Export()\n Shell "echo"\nEnd Sub', False),
    ],
)
def test_a_macro_alerts_only_where_a_command_runs_without_a_click(source, alerts):
    document = with_macro(f'Attribute VB_Name = "Module1"\n{source}\n'.replace("\n", "\r\n").encode())
    assert ("macro-runs-command-unasked" in flags_of(document)) == alerts


def test_the_shipped_flagnet_tells_odd_headers_from_ordinary_ones(launchers, clamav_testfiles):
    model, extract = Model.load(SHIPPED / "pe-flagnet"), FEATURE_SETS["header-flags"].extract
    paths = [*launchers.values(), clamav_testfiles / "clam-mew.exe"]
    table = Table.of([extract(Sample(path.read_bytes())) for path in paths])
    assert set(model.manifest.columns.numbers) == set(table.numbers)
    assert model.flags(model.score(table)).tolist() == [False] * len(launchers) + [True]
    with pytest.raises(Abstain, match="UPX"):
        extract(Sample((clamav_testfiles / "clam-upx.exe").read_bytes()))


def test_entry_bytes_with_and_without_operands(launcher):
    sample = Sample(starting_with(launcher, "68 11223344 c7 40 08 55667788 c3"))
    plain, masked = (FEATURE_SETS[name].extract(sample).vector for name in ("entry", "entry-masked"))
    assert len(plain) == len(masked) == 512
    assert bytes(plain[:13].astype("u1")) == bytes.fromhex("68 11223344 c7 40 08 55667788 c3")
    assert bytes(masked[:13].astype("u1")) == bytes.fromhex("68 00000000 c7 40 00 00000000 c3")


def test_entry_bytes_abstain_without_an_entry_point(launcher):
    launcher.OPTIONAL_HEADER.AddressOfEntryPoint = 0
    with pytest.raises(Abstain, match="no entry point"):
        entry_bytes.as_they_are(Sample(bytes(launcher.write())))
