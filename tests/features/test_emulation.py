"""The dead-code filter and the emulation layer, on a few bytes of harmless machine code each."""

import gc
import tracemalloc

import pytest

pytest.importorskip("unicorn")

from unicorn import Uc

from malsieve import Scanner
from malsieve.features.opcodes.dead_code import effective
from malsieve.features.opcodes.disassembly import x86_names
from malsieve.features.opcodes.emulator import MOST_STEPS, trace
from malsieve.features.sets import FEATURE_SETS
from malsieve.formats.sample import Sample
from tests.programs import ENTRY, elf

# mov byte [rip+1], 0xc3; nop; then a breakpoint that has become a return
REWRITES = "c60501000000c3 90 cc"


def program(code, machine="x86-64"):
    return Sample(elf(bytes.fromhex(code), machine))


@pytest.mark.parametrize(
    ("machine", "code", "expected"),
    [
        pytest.param(
            "x86", "b801000000 bb02000000 bb03000000 90 01d8 c3", "mov mov add ret", id="check value"
        ),
        pytest.param("x86", "89c0 87db 50 51 59 58 eb01 f4 c3", "ret", id="identities"),
        pytest.param("x86-64", "89c0 4889db c3", "mov ret", id="mov eax,eax clears the upper half"),
        pytest.param("x86", "b801000000 b002 c3", "mov mov ret", id="a partial write"),
        pytest.param("x86", "f9 41 83d000 31c9 c3", "stc adc xor ret", id="flags singly"),
        pytest.param("x86", "b801000000 894424f0 31c0 c3", "mov mov xor ret", id="a store"),
        pytest.param("x86", "b903000000 49 75fd c3", "mov dec jne ret", id="a loop once"),
        pytest.param("x86", "b901000000 ff1500004100 31c9 c3", "mov call xor ret", id="an import's argument"),
        pytest.param("x86-64", "b83c000000 0f05 ffc0 c3", "mov syscall", id="exit"),
    ],
)
def test_what_is_kept(machine, code, expected):
    assert " ".join(x86_names(effective(trace(program(code, machine)).steps))) == expected


def test_a_system_call_does_not_reach_the_host(tmp_path):
    # lea rdi, [path]; mov esi, 0o755; mov eax, 83 (mkdir); syscall; ret
    path = (bytes(tmp_path / "made") + b"\0").hex()
    steps = trace(program("488d3d0d000000 beed010000 b853000000 0f05 c3" + path)).steps
    assert list(x86_names(filter(None, steps))) == ["lea", "mov", "mov", "syscall", "ret"]
    assert not any(tmp_path.iterdir())


def test_budgets_end_a_loop_and_a_hunger_for_memory():
    assert 10_000 < len(trace(program("ebfe")).steps) <= MOST_STEPS
    # add eax, 0x100000; mov [eax], al; jmp back
    assert 500 < len(trace(program("0500001000 8800 ebf7", "x86")).steps) < 800


def test_wide_writes_cost_no_more_to_remember_than_their_size():
    # mov edi, 0x10000000; mov ecx, 500; then fxsave [rdi]; add edi, 512; loop; ret
    sample = program("bf00000010 b9f4010000 0fae07 81c700020000 e2f5 c3")
    tracemalloc.start()
    try:
        steps, (_, peak) = trace(sample).steps, tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(steps) > 300
    assert peak < 3_000_000


def test_a_run_frees_its_cpu_at_once():
    trace(program("c3"))
    assert not [each for each in gc.get_objects() if issubclass(type(each), Uc)]


def test_rewritten_code_counts_only_once_it_runs():
    assert trace(program(REWRITES)).rewritten == ENTRY + 8
    assert trace(program("c60501000000c3 c3 cc")).rewritten is None
    assert trace(program("c60501000000c3 90 c3")).rewritten is None


def test_dead_code_makes_no_difference_to_the_features():
    live, dead = "01d8 894424f0", "b907000000 4887d2 eb00 01d8 53 5b 894424f0"
    plain, padded = (program(f"{body * 60} 31c9 c3") for body in (live, dead))
    emulated, static = FEATURE_SETS["opcodes-emulated"].extract, FEATURE_SETS["opcodes"].extract
    assert emulated(plain).sequence == emulated(padded).sequence == ["add", "mov"] * 60 + ["xor", "ret"]
    assert static(plain) != static(padded)


def test_a_short_trace_falls_back_to_the_static_sequence():
    sample = program("c3" + "01d8" * 200)
    assert FEATURE_SETS["opcodes-emulated"].extract(sample) == FEATURE_SETS["opcodes"].extract(sample)


def test_a_scan_flags_self_rewriting_and_no_ordinary_program(launchers):
    with Scanner(emulate=True, jobs=1) as scanner:
        report = scanner.scan(program(REWRITES).data)
        ordinary = scanner.scan(launchers["t32"])
    assert report.verdict == "suspicious"
    assert [item.name for item in report.evidence if item.layer == "emulation"] == [
        "self-rewriting",
        "coverage",
    ]
    assert "emulation" in ordinary.layers
    assert "self-rewriting" not in [item.name for item in ordinary.evidence]
