"""Hashed positions in words: a bucket is traced back to the items of this file that fall in it."""

from collections.abc import Callable, Sequence

from malsieve.features.ember.hashing import buckets_of
from malsieve.features.ember.layout import PLACES
from malsieve.features.ember.phrases import (
    NO_EXPORTS,
    NO_RICH_HEADER,
    counted,
    listed,
    section_name,
    shortened,
    without_imports,
)
from malsieve.features.ember.record import Record
from malsieve.features.ember.vector import hashed_keys
from malsieve.formats.pe import Pe, Section

# An empty bucket is described by the well-known items that would have filled it.
_KNOWN_SECTIONS = [
    *(".text", ".rdata", ".data", ".pdata", ".rsrc", ".reloc", ".idata", ".edata", ".bss", ".tls", ".xdata"),
    *(".crt", ".didat", ".ndata", ".gfids", ".itext", "code", "data"),
    *("upx0", "upx1", ".aspack", ".vmp0", ".themida"),
]
_KNOWN_IMPORTS = {
    "kernel32.dll": (
        "CloseHandle CopyFileW CreateFileA CreateFileW CreateMutexA CreateProcessA CreateProcessW "
        "CreateRemoteThread CreateThread CreateToolhelp32Snapshot DeleteFileW DisableThreadLibraryCalls "
        "ExitProcess FindFirstFileW FreeLibrary GetCommandLineA GetCurrentProcess GetCurrentProcessId "
        "GetCurrentThreadId GetLastError GetModuleFileNameA GetModuleHandleA GetModuleHandleW "
        "GetProcAddress GetStartupInfoW GetSystemTimeAsFileTime GetTempPathA GetTickCount HeapAlloc "
        "InitializeSListHead IsDebuggerPresent IsProcessorFeaturePresent LoadLibraryA LoadLibraryExW "
        "OpenProcess QueryPerformanceCounter ReadFile RtlCaptureContext SetUnhandledExceptionFilter Sleep "
        "TerminateProcess VirtualAlloc VirtualAllocEx VirtualProtect WinExec WriteFile WriteProcessMemory"
    ),
    "advapi32.dll": "AdjustTokenPrivileges OpenProcessToken RegCloseKey RegOpenKeyExW RegSetValueExA",
    "user32.dll": "GetAsyncKeyState MessageBoxA MessageBoxW SetWindowsHookExA",
    "shell32.dll": "ShellExecuteA ShellExecuteW",
    "mscoree.dll": "_CorDllMain _CorExeMain",
}
_OTHER_LIBRARIES = (
    "api-ms-win-crt-runtime-l1-1-0 bcrypt comctl32 comdlg32 crypt32 gdi32 msvbvm60 msvcp140 msvcrt ntdll "
    "ole32 oleaut32 psapi shlwapi urlmon vcruntime140 version winhttp wininet winmm ws2_32"
)
_KNOWN_LIBRARIES = [*_KNOWN_IMPORTS, *(f"{name}.dll" for name in _OTHER_LIBRARIES.split())]
_GROUP = "a group that the model checks for"
_FLAG_WORDS = {
    "CNT_CODE": "holds code",
    "CNT_INITIALIZED_DATA": "holds initialised data",
    "CNT_UNINITIALIZED_DATA": "holds uninitialised data",
    "MEM_DISCARDABLE": "is discardable",
    "MEM_EXECUTE": "is executable",
    "MEM_READ": "is readable",
    "MEM_SHARED": "is shared between processes",
    "MEM_WRITE": "is writable",
}

Falling = Callable[[Sequence[str]], list[str]]
"""Picks the keys that fall in the bucket in hand."""


class BucketWords:
    def __init__(self, pe: Pe, record: Record) -> None:
        self.pe, self.record = pe, record

    def describe(self, block: str, bucket: int) -> str:
        width = PLACES[block].stop - PLACES[block].start

        def falling(keys: Sequence[str]) -> list[int]:
            return [place for place, found in enumerate(buckets_of(keys, width)) if found == bucket]

        own = [prefix + ending for prefix, endings in hashed_keys(self.record)[block] for ending in endings]
        if places := falling(own):
            return self._present(block, places, [own[place] for place in places])
        return self._absent(block, len(own), lambda keys: [keys[place] for place in falling(keys)])

    def _present(self, block: str, places: list[int], keys: list[str]) -> str:
        match block:
            case "imports":
                return "imports " + listed(map(_function, keys))
            case "libraries":
                return "imports from " + listed(map(shortened, keys))
            case "exports":
                return "exports " + listed(map(shortened, keys))
            case "rich":
                return "the Rich header lists " + listed(_tool(*self.pe.rich[place]) for place in places)
            case "entry_section":
                return self._entry()
            case "section_flags":
                pairs = zip(self.pe.sections, self.record.section.sections, strict=True)
                flags = [(section, flag) for section, raw in pairs for flag in raw.props]
                return listed(_flag(*flags[place]) for place in places)
        return listed(self._measure(block, place) for place in places)

    def _measure(self, block: str, place: int) -> str:
        section = self.pe.sections[place]
        name = section_name(section)
        if block == "section_sizes":
            return f"{name} takes {counted(section.raw_size, 'byte')} in the file"
        if block == "section_virtual_sizes":
            return f"{name} takes {counted(section.virtual_size, 'byte')} in memory"
        return f"{name} has entropy {self.record.section.sections[place].entropy:.2f} of 8"

    def _entry(self) -> str:
        section = self.pe.section_at(self.pe.entry_point)
        if section or self.pe.entry_point:
            return f"the entry point is in {section_name(section)}"
        return "has no entry point"

    def _absent(self, block: str, count: int, falling: Falling) -> str:
        match block:
            case "entry_section":
                return self._entry()
            case "imports" | "libraries":
                return self._absent_imports(block, falling)
            case "exports":
                return f"exports {counted(count, 'symbol')}, none from {_GROUP}" if count else NO_EXPORTS
            case "rich" if not count:
                return NO_RICH_HEADER
            case "rich":
                return f"the Rich header lists {counted(count, 'build tool')}, none from {_GROUP}"
        return self._absent_sections(block, falling)

    def _absent_imports(self, block: str, falling: Falling) -> str:
        """EMBER overlooks delay imports and a library's earlier listings, so the file has the last word."""
        if not self.pe.imports:
            return without_imports(self.pe)
        libraries = [*self.pe.imports, *self.pe.delay_imports]
        if block == "libraries":
            used = {library.name.lower() for library in libraries}
            if missing := [name for name in falling(_KNOWN_LIBRARIES) if name not in used]:
                return "imports nothing from " + listed(missing, "or")
            return f"imports from no library in {_GROUP}"
        used = {f"{library.name.lower()}:{name}" for library in libraries for name in library.functions}
        known = [f"{library}:{name}" for library, names in _KNOWN_IMPORTS.items() for name in names.split()]
        if missing := [key for key in falling(known) if key not in used]:
            return "does not import " + listed(map(_function, missing), "or")
        return f"imports no function in {_GROUP}"

    def _absent_sections(self, block: str, falling: Falling) -> str:
        if block == "section_flags":
            for key in falling([f"{name}:{flag}" for name in _KNOWN_SECTIONS for flag in _FLAG_WORDS]):
                name, _, flag = key.partition(":")
                return f"has no section {name} that {_FLAG_WORDS[flag]}"
        elif missing := falling(_KNOWN_SECTIONS):
            return "has no section named " + listed(missing, "or")
        names = listed(section.label for section in self.pe.sections)
        return f"its sections ({names}) lack a name that the model checks for" if names else "has no sections"


def _function(key: str) -> str:
    library, _, name = key.partition(":")
    if ":ordinal" in name:
        name = "ordinal " + name.rpartition(":ordinal")[2]
    return f"{shortened(name)} from {shortened(library)}"


def _tool(tool: int, count: int) -> str:
    return f"{counted(count, 'object')} from Microsoft tool {tool >> 16} (build {tool & 0xFFFF})"


def _flag(section: Section, flag: str) -> str:
    if flag in ("MEM_WRITE", "MEM_EXECUTE") and section.writable and section.executable:
        words = "is writable and executable"
    elif flag.startswith("ALIGN"):
        words = "has alignment flags"
    else:
        words = _FLAG_WORDS.get(flag, f"has the flag {flag}")
    return f"{section_name(section)} {words}"
