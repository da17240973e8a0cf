"""Which instructions of a trace had an effect, by backward liveness (after Priyadarshi, 2011)."""

from collections.abc import Sequence
from typing import NamedTuple

from iced_x86 import (
    CodeSize,
    FlowControl,
    Instruction,
    InstructionInfoFactory,
    Mnemonic,
    OpAccess,
    OpKind,
    Register,
    RegisterExt,
)

_FLAG_BITS = 32  # a set of locations is one integer: the single flags, then the registers
_EVERYTHING = -1
_READING = {OpAccess.READ, OpAccess.COND_READ, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE}
_WRITING = {OpAccess.WRITE, OpAccess.COND_WRITE, OpAccess.READ_WRITE, OpAccess.READ_COND_WRITE}
_SHIFTS = {
    getattr(Mnemonic, name)
    for name in ("SHL", "SAL", "SHR", "SAR", "SHLD", "SHRD", "ROL", "ROR", "RCL", "RCR")
}


class _Effect(NamedTuple):
    reads: int
    writes: int
    overwrites: int  # in full and without fail, which ends their liveness
    lasting: bool  # kept whatever is live


def effective(steps: Sequence[Instruction | None]) -> list[Instruction]:
    """Each instruction that mattered at least once, in order of first execution. None stands for a stub."""
    distinct = {id(step): step for step in steps if step is not None}
    factory = InstructionInfoFactory()
    effects = {key: _effect(step, factory) for key, step in distinct.items()}
    live, kept = _EVERYTHING, set()
    for step in reversed(_without_identities(steps)):
        if step is None:
            live = _EVERYTHING  # a stub may read any register
        elif (effect := effects[id(step)]).lasting or effect.writes & live:
            live = live & ~effect.overwrites | effect.reads
            kept.add(id(step))
    # An instruction is decoded anew after any write near it, so the same one can be here twice.
    return list({(step.ip, step.code): step for key, step in distinct.items() if key in kept}.values())


def _without_identities(steps: Sequence[Instruction | None]) -> list[Instruction | None]:
    left: list[Instruction | None] = []
    for step in steps:
        if step is not None and left and left[-1] is not None and _pops_what_was_pushed(left[-1], step):
            left.pop()
        elif step is None or not _is_identity(step):
            left.append(step)
    return left


def _pops_what_was_pushed(first: Instruction, second: Instruction) -> bool:
    return (
        first.mnemonic == Mnemonic.PUSH
        and second.mnemonic == Mnemonic.POP
        and first.op0_register == second.op0_register != Register.NONE
    )


def _is_identity(step: Instruction) -> bool:
    if step.mnemonic == Mnemonic.NOP or step.flow_control == FlowControl.UNCONDITIONAL_BRANCH:
        return True
    if step.mnemonic not in (Mnemonic.MOV, Mnemonic.XCHG) or step.op0_kind != OpKind.REGISTER:
        return False
    clears_upper_half = step.code_size == CodeSize.CODE64 and RegisterExt.is_gpr32(step.op0_register)
    return step.op0_register == step.op1_register and not clears_upper_half


def _effect(step: Instruction, factory: InstructionInfoFactory) -> _Effect:
    info = factory.info(step)
    reads, writes = step.rflags_read, step.rflags_modified
    overwrites = 0 if step.mnemonic in _SHIFTS else writes  # a shift by zero leaves the flags alone
    for used in info.used_registers():
        location = 1 << _FLAG_BITS + RegisterExt.full_register(used.register)
        reads |= location * (used.access in _READING)
        writes |= location * (used.access in _WRITING)
        whole = RegisterExt.is_gpr32(used.register) or RegisterExt.is_gpr64(used.register)
        overwrites |= location * (used.access == OpAccess.WRITE and whole)
    stores = any(used.access in _WRITING for used in info.used_memory())
    # What writes nothing that is tracked here may still act, on the FPU's stack for one.
    return _Effect(reads, writes, overwrites, stores or not writes or step.flow_control != FlowControl.NEXT)
