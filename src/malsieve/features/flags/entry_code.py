"""Flags for the first instructions of an x86 program, where packers and infectors put their stubs."""

from dataclasses import dataclass
from itertools import pairwise

from iced_x86 import Decoder, FlowControl, Instruction, Mnemonic, OpKind, Register

from malsieve.features.flags.flag import FlagGroup, Hit, first
from malsieve.features.opcodes.disassembly import BITNESS
from malsieve.formats.code import Code, read_code
from malsieve.formats.sample import Sample

_STEPS = 200
_LONGEST_INSTRUCTION = 15

_ENDS = {FlowControl.RETURN, FlowControl.INDIRECT_BRANCH, FlowControl.EXCEPTION, FlowControl.INTERRUPT}
_SCRAMBLES = {Mnemonic.XOR, Mnemonic.ROL, Mnemonic.ROR, Mnemonic.NOT, Mnemonic.ADD, Mnemonic.SUB}
_RARE = {
    *(Mnemonic.AAA, Mnemonic.AAD, Mnemonic.AAM, Mnemonic.AAS, Mnemonic.DAA, Mnemonic.DAS, Mnemonic.SALC),
    *(Mnemonic.ARPL, Mnemonic.BOUND, Mnemonic.SIDT, Mnemonic.SGDT, Mnemonic.SLDT, Mnemonic.IN, Mnemonic.OUT),
}
_PROCESS_BLOCK = {(Register.FS, 0x30), (Register.GS, 0x60)}
_MZ, _PE = 0x5A4D, 0x4550


@dataclass(frozen=True)
class Start:
    """The instructions from the entry point on: past calls and conditions, and along plain jumps."""

    code: Code
    steps: list[Instruction]
    offsets: dict[int, int]  # in the file, by address

    def hit(self, step: Instruction) -> Hit:
        return Hit(f"{step} at {step.ip:#x}", self.offsets[step.ip])


def _read_start(sample: Sample) -> Start | None:
    code = sample.view(read_code)
    if code is None or code.entry is None or code.managed or code.architecture not in BITNESS:
        return None
    start, address = Start(code, [], {}), code.entry
    while len(start.steps) < _STEPS and address not in start.offsets and address < 1 << 64:
        region = code.region_at(address)
        if region is None or address - region.address >= region.size:
            break
        offset = start.offsets[address] = region.offset + address - region.address
        window = sample.data[offset : offset + _LONGEST_INSTRUCTION]
        start.steps.append(step := Decoder(BITNESS[code.architecture], window, ip=address).decode())
        if step.flow_control in _ENDS or step.mnemonic == Mnemonic.HLT:
            break
        address = step.near_branch_target if step.is_jmp_short_or_near else step.next_ip
    return start


ANY_SYSTEM = FlagGroup("entry code", _read_start)
WINDOWS = FlagGroup("entry code", _read_start)


@ANY_SYSTEM.flag("decrypts-itself", "Starts with a short loop that scrambles memory in place", "T1140")
def _decrypts_itself(start: Start) -> Hit | None:
    loops = [
        range(step.near_branch_target, step.ip)
        for step in start.steps
        if 0 < step.ip - step.near_branch_target <= 64 and step.flow_control != FlowControl.CALL
    ]
    return first(
        start.hit(step)
        for step in start.steps
        if step.mnemonic in _SCRAMBLES
        and step.op0_kind == OpKind.MEMORY
        and step.memory_base not in (Register.ESP, Register.RSP, Register.EBP, Register.RBP, Register.RIP)
        and any(step.ip in loop for loop in loops)
    )


@ANY_SYSTEM.flag("invalid-code", "Starts with code that does not decode, or branches out of the image")
def _invalid_code(start: Start) -> Hit | None:
    return first(
        start.hit(step)
        for step in start.steps
        if step.is_invalid or (step.near_branch_target and not start.code.region_at(step.near_branch_target))
    )


@ANY_SYSTEM.flag(
    "jumps-to-other-section", "Starts with a stub that hands over to another section", "T1027.002"
)
def _jumps_to_other_section(start: Start) -> Hit | None:
    region_at = start.code.region_at
    jumps = (step for step in start.steps if step.is_jmp_short_or_near)
    return first(
        start.hit(step) for step in jumps if region_at(step.near_branch_target) != region_at(step.ip)
    )


@ANY_SYSTEM.flag("chained-jumps", "Starts with three jumps in a row, or jumps by push and return", "T1027")
def _chained_jumps(start: Start) -> Hit | None:
    steps = start.steps
    return first(
        start.hit(step)
        for at, step in enumerate(steps[:-1])
        if sum(later.is_jmp_short_or_near for later in steps[at : at + 3]) == 3
        or (step.mnemonic, steps[at + 1].mnemonic) == (Mnemonic.PUSH, Mnemonic.RET)
    )


@ANY_SYSTEM.flag(
    "saves-registers", "Starts by saving every register, to restore them for its host", "T1027.002"
)
def _saves_registers(start: Start) -> Hit | None:
    return first(start.hit(step) for step in start.steps[:4] if step.mnemonic == Mnemonic.PUSHAD)


@ANY_SYSTEM.flag("rare-instruction", "Starts with instructions that compilers do not emit", "T1027")
def _rare_instruction(start: Start) -> Hit | None:
    return first(start.hit(step) for step in start.steps if step.mnemonic in _RARE)


@WINDOWS.flag("finds-own-address", "Starts by working out where it was loaded, as injected code must")
def _finds_own_address(start: Start) -> Hit | None:
    return first(
        start.hit(step)
        for step, following in pairwise(start.steps)
        if step.mnemonic == Mnemonic.FNSTENV
        or (
            step.is_call_near
            and step.near_branch_target == following.ip
            and following.mnemonic == Mnemonic.POP
        )
    )


@WINDOWS.flag("bypasses-api", "Starts by calling the kernel or reading the loader's lists directly", "T1106")
def _bypasses_api(start: Start) -> Hit | None:
    return first(
        start.hit(step)
        for step in start.steps
        if step.mnemonic in (Mnemonic.SYSCALL, Mnemonic.SYSENTER)
        or (step.segment_prefix, step.memory_displacement) in _PROCESS_BLOCK
    )


@WINDOWS.flag("parses-programs", "Starts by comparing memory with the marks of a PE file", "T1620")
def _parses_programs(start: Start) -> Hit | None:
    return first(
        start.hit(step)
        for step in start.steps
        if step.mnemonic == Mnemonic.CMP
        and step.op1_kind in (OpKind.IMMEDIATE16, OpKind.IMMEDIATE32)
        and step.immediate(1) in (_MZ, _PE)
    )
