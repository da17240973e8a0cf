"""Flags for what a program asks of the operating system."""

import re
from collections.abc import Mapping

from malsieve.features.flags.flag import Flag, FlagGroup, Hit
from malsieve.formats.elf import read_elf
from malsieve.formats.pe import read_pe
from malsieve.formats.sample import Sample

Imports = Mapping[str, Hit]

_VARIANT = re.compile(r"(?<=[a-z])(?:Ex)?[AW]?$")


def _windows_imports(sample: Sample) -> Imports | None:
    """By the plain name: `RegSetValue` stands for `RegSetValueExW` too."""
    pe = sample.view(read_pe)
    if pe is None:
        return None
    table = pe.directory("IMPORT")
    offset = pe.offset_of(table.address) if table else None
    functions = (function for library in (*pe.imports, *pe.delay_imports) for function in library.functions)
    return {_VARIANT.sub("", name): Hit(name, offset) for name in functions if isinstance(name, str)}


def _unix_imports(sample: Sample) -> Imports | None:
    elf = sample.view(read_elf)
    return {s.name: Hit(s.name, s.offset) for s in elf.symbols if s.imported} if elf else None


def _calls(group: FlagGroup[Imports], name: str, meaning: str, attack: str, *needs: str) -> Flag:
    """A flag for importing one function from each of `needs`, which lists alternatives."""

    @group.flag(name, meaning, attack)
    def flag(imports: Imports) -> Hit | None:
        found = [next((imports[f] for f in need.split() if f in imports), None) for need in needs]
        hits = [hit for hit in found if hit]
        return Hit(", ".join(hit.detail for hit in hits), hits[0].offset) if all(found) else None

    return flag


WINDOWS = FlagGroup("import table", _windows_imports)
UNIX = FlagGroup("symbol tables", _unix_imports)


@WINDOWS.flag("hidden-imports", "Imports next to nothing but the means to load more", "T1027.007")
def _hidden_imports(imports: Imports) -> Hit | None:
    if len(imports) < 10 and {"LoadLibrary", "GetProcAddress"} <= imports.keys():
        return Hit(f"{len(imports)} functions", imports["GetProcAddress"].offset)
    return None


for _row in (
    ("writes-other-process", "Allocates and writes memory in another process", "T1055",
     "VirtualAlloc NtAllocateVirtualMemory", "WriteProcessMemory NtWriteVirtualMemory"),
    ("remote-thread", "Starts a thread in another process", "T1055.001",
     "CreateRemoteThread NtCreateThread RtlCreateUserThread"),
    ("hollows-process", "Can start a process, replace its code and resume it", "T1055.012",
     "CreateProcess", "WriteProcessMemory NtWriteVirtualMemory", "SetThreadContext Wow64SetThreadContext",
     "ResumeThread NtResumeThread"),
    ("logs-keys", "Watches the keyboard and which window has it", "T1056.001",
     "SetWindowsHook GetAsyncKeyState", "GetForegroundWindow", "GetWindowText"),
    ("installs-service", "Installs a service", "T1543.003", "CreateService"),
    ("downloads-and-runs", "Can fetch a file and run a program", "T1105",
     "URLDownloadToFile InternetReadFile WinHttpReadData", "WinExec ShellExecute CreateProcess"),
    ("lists-processes", "Lists the running processes", "T1057", "Process32First EnumProcesses"),
    ("raises-privileges", "Turns on privileges in its token", "T1134",
     "AdjustTokenPrivileges RtlAdjustPrivilege"),
    ("reads-secrets", "Reads stored passwords", "T1555",
     "CryptUnprotectData CredEnumerate LsaRetrievePrivateData"),
    ("encrypts-files", "Can walk folders, encrypt and rename", "T1486",
     "FindFirstFile", "CryptEncrypt BCryptEncrypt", "MoveFile SetFileInformationByHandle"),
    ("rewrites-files", "Can walk folders, map files and restore their dates, as infectors do", "T1554",
     "FindFirstFile", "MapViewOfFile", "SetEndOfFile", "SetFileTime"),
    ("drops-resource", "Can write out a resource and run a program", "T1027.009",
     "LoadResource", "SizeofResource", "WriteFile", "WinExec ShellExecute CreateProcess"),
    ("checks-debugger", "Asks whether it is debugged, beyond what C runtimes do", "T1622",
     "CheckRemoteDebuggerPresent NtQueryInformationProcess NtSetInformationThread"),
):  # fmt: skip
    _calls(WINDOWS, *_row)

for _row in (
    ("traces-process", "Attaches to a process, or checks for a debugger", "T1055.008",
     "ptrace process_vm_writev"),
    ("runs-from-memory", "Can run a program that is not on disk", "T1620",
     "memfd_create", "fexecve execveat"),
    ("socket-to-shell", "Can connect a socket to a program's input and output", "T1059.004",
     "connect accept", "dup2 dup3", "execve execl execlp execv execvp"),
    ("loads-kernel-module", "Loads a kernel module", "T1547.006", "init_module finit_module"),
):  # fmt: skip
    _calls(UNIX, *_row)
