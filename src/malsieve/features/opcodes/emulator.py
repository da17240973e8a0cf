"""Follows x86 code from its entry point in unicorn, a bare CPU with private memory.

There is no operating system behind it. Library calls, system calls and port I/O are stepped over, so
nothing that the code does can reach the host.
"""

# unicorn's type hints are incomplete.
# mypy: allow-untyped-calls, disable-error-code="attr-defined, name-defined"

import gc
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field

from iced_x86 import Decoder, Instruction, Mnemonic

from malsieve.core.extras import needs_extra
from malsieve.core.limits import MIB
from malsieve.features.opcodes.disassembly import BITNESS
from malsieve.formats.code import Code, read_code
from malsieve.formats.sample import Data, Sample

with needs_extra("emulate"):
    import unicorn
    from unicorn import x86_const

MOST_STEPS = 100_000
MOST_SECONDS = 2.0  # of CPU time, so that a busy machine gives the same trace
MOST_MEMORY = 64 * MIB
CHUNK = MIB // 4  # memory is mapped when it is first touched

_RELOCATED, _HEAP, _STACK, _EXIT = 0x5600_0000, 0x6000_0000, 0x7FF0_0000, 0x7FFF_0000
_NULL_PAGES = 0x1_0000  # which stand in for the thread's block too, since fs and gs are 0
_SYSTEM_CALLS = {Mnemonic.SYSCALL, Mnemonic.SYSENTER, Mnemonic.INT}
_LINUX_EXITS = {32: (1, 252), 64: (60, 231)}
_WINDOWS_EXITS = (b"ExitProcess", b"ExitThread", b"exit", b"_exit")
_OUTSIDE_WORLD = _SYSTEM_CALLS | {
    getattr(Mnemonic, name) for name in ("IN", "OUT", "RDTSC", "RDTSCP", "RDRAND", "RDSEED")
}


@dataclass
class Trace:
    steps: list[Instruction | None] = field(default_factory=list)  # None where a stub stood in
    rewritten: int | None = None  # the first address that ran after the code itself had changed it


def trace(sample: Sample) -> Trace:
    """Empty unless the file is an x86 program with an entry point. Call it as `sample.view(trace)`."""
    code = sample.view(read_code)
    if code is None or code.managed or code.architecture not in BITNESS or code.entry is None:
        return Trace()
    traced = _Machine(sample.data, code, linux=sample.type == "elf").run(code.entry)
    gc.collect()  # unicorn's hooks are reference cycles, which would keep its memory for dozens more files
    return traced


class _Marks:
    """A set of addresses that takes no more room than the memory that they lie in."""

    def __init__(self) -> None:
        self._chunks: dict[int, bytearray] = defaultdict(lambda: bytearray(CHUNK))

    def add(self, first: int, size: int) -> None:
        for address in range(first, first + size):
            self._chunks[address // CHUNK][address % CHUNK] = 1

    def __contains__(self, address: int) -> bool:
        chunk = self._chunks.get(address // CHUNK)
        return bool(chunk and chunk[address % CHUNK])


class _Machine:
    def __init__(self, data: Data, code: Code, linux: bool) -> None:
        self.data, self.code, self.linux = data, code, linux
        self.bits = BITNESS[code.architecture]
        self.word = self.bits // 8
        self.ip, self.sp, self.ax = (
            getattr(x86_const, f"UC_X86_REG_{'R' if self.bits == 64 else 'E'}{name}")
            for name in ("IP", "SP", "AX")
        )
        # Position-independent code moves away from 0 unrelocated, so that its imports point outside it.
        self.shift = _RELOCATED if linux and code.region_at(0) else 0
        self.trace = Trace()
        self.decoded: dict[int, Instruction] = {}
        self.written = _Marks()
        self.chunks: set[int] = set()
        self.stubs = 0
        self.deadline = time.thread_time() + MOST_SECONDS
        self.resume: int | None = None

        self.cpu = unicorn.Uc(
            unicorn.UC_ARCH_X86, unicorn.UC_MODE_64 if self.bits == 64 else unicorn.UC_MODE_32
        )
        self.cpu.ctl_set_tcg_buffer_size(32 * MIB)
        self.cpu.hook_add(unicorn.UC_HOOK_CODE, self._on_step)
        self.cpu.hook_add(unicorn.UC_HOOK_MEM_WRITE, self._on_write)
        self.cpu.hook_add(unicorn.UC_HOOK_MEM_UNMAPPED, self._on_unmapped)

    def run(self, entry: int) -> Trace:
        """Until the code returns, exits or faults, or a budget is spent."""
        self.resume = entry + self.shift
        with suppress(unicorn.UcError):
            self._enter()
            while self.resume is not None:
                start, self.resume = self.resume, None
                self.cpu.emu_start(start, _EXIT)
        return self.trace

    def _enter(self) -> None:
        """A new stack frame, from which a return ends the run."""
        self._map(_STACK)
        self.cpu.reg_write(self.sp, _STACK + self.word)
        self.cpu.mem_write(_STACK + self.word, _EXIT.to_bytes(self.word, "little"))

    def _on_step(self, cpu: unicorn.Uc, address: int, size: int, _: None) -> None:
        steps = self.trace.steps
        if len(steps) >= MOST_STEPS or time.thread_time() > self.deadline:
            cpu.emu_stop()
            return
        instruction = self.decoded.get(address)
        if instruction is None:
            instruction = self._decode(address)
        if instruction is None:
            self._stub(self._return_from_library(address))
            return
        steps.append(instruction)
        if instruction.mnemonic in _OUTSIDE_WORLD:
            asked = cpu.reg_read(self.ax) if self.linux and instruction.mnemonic in _SYSTEM_CALLS else None
            self._stub(None if asked in _LINUX_EXITS[self.bits] else instruction.next_ip)

    def _decode(self, address: int) -> Instruction | None:
        """None outside the program and what it has written: that is where its libraries would be."""
        if not self._is_code(address):
            return None
        self._map(address + 15)
        present = bytes(self.cpu.mem_read(address, 15))
        instruction = Decoder(self.bits, present, ip=address).decode()
        changed = present[: instruction.len] != self._original(address, instruction.len)
        if changed and self.trace.rewritten is None:
            self.trace.rewritten = address - self.shift
        self.decoded[address] = instruction
        return instruction

    def _is_code(self, address: int) -> bool:
        region = self.code.region_at(address - self.shift)
        if region and region.executable:
            return True
        # Stubs leave their arguments on the stack, so a return into data means only that we lost our way.
        last = self.trace.steps[-1] if self.trace.steps else None
        if last is None or last.mnemonic == Mnemonic.RET or address < _NULL_PAGES:
            return False
        return address in self.written or region is not None

    def _stub(self, resume: int | None) -> None:
        """Every stub answers with fresh memory, which passes for success, a handle or an allocation."""
        self.trace.steps.append(None)
        self.cpu.reg_write(self.ax, _HEAP + self.stubs % 500 * MIB)
        self.stubs += 1
        self.resume = resume
        self.cpu.emu_stop()

    def _return_from_library(self, address: int) -> int | None:
        # No loader has filled in a PE file's imports, so each still points at its function's name.
        if self._original(self.code.base + address + 2, 16).partition(b"\0")[0] in _WINDOWS_EXITS:
            return None
        top = self.cpu.reg_read(self.sp)
        if self.linux and not self.stubs:
            # The first call of a dynamic program is to the C library, which then calls its argument, main.
            main = self.cpu.reg_read(x86_const.UC_X86_REG_RDI) if self.bits == 64 else self._peek(top + 4)
            if any(region.contains(main - self.shift) for region in self.code.text):
                self._enter()
                return int(main)
        self.cpu.reg_write(self.sp, top + self.word)
        return self._peek(top)

    def _peek(self, address: int) -> int:
        return int.from_bytes(self.cpu.mem_read(address, self.word), "little")

    def _on_write(self, cpu: unicorn.Uc, access: int, address: int, size: int, value: int, _: None) -> None:
        self.written.add(address, size)
        for start in self.decoded.keys() & range(address - 14, address + size):
            del self.decoded[start]

    def _on_unmapped(
        self, cpu: unicorn.Uc, access: int, address: int, size: int, value: int, _: None
    ) -> bool:
        return self._map(address) and self._map(address + size - 1)

    def _map(self, address: int) -> bool:
        first = address - address % CHUNK
        if first not in self.chunks and len(self.chunks) * CHUNK < MOST_MEMORY:
            self.cpu.mem_map(first, CHUNK)
            self.cpu.mem_write(first, self._original(first, CHUNK))
            self.chunks.add(first)
        return first in self.chunks

    def _original(self, address: int, size: int) -> bytes:
        """Memory as the loader leaves it."""
        memory = bytearray(size)
        for region in self.code.regions:
            lead = region.address + self.shift - address
            first, end = max(lead, 0), min(lead + region.size, size)
            if first < end:
                memory[first:end] = self.data[region.offset + first - lead : region.offset + end - lead]
        return bytes(memory)
