"""What a program did in a sandbox, in the same terms whichever sandbox it was."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from malsieve.core.errors import Abstain, Unread
from malsieve.formats.sample import Sample
from malsieve.formats.sandbox.document import Behaviour, Call, Document, File, Network, Process, parse

_MOST_STRINGS = 2048  # Cuckoo keeps no more, and CAPE keeps all
_CUCKOO_NAMES = {
    "files": "file_opened",
    "read_files": "file_read",
    "write_files": "file_written",
    "delete_files": "file_deleted",
    "keys": "regkey_opened",
    "read_keys": "regkey_read",
    "write_keys": "regkey_written",
    "delete_keys": "regkey_deleted",
    "executed_commands": "command_line",
    "mutexes": "mutex",
}
# Cuckoo's summary has these, and CAPE's does not: (the event, the argument that holds it).
_EVENTS_IN_CALLS = {
    "LdrLoadDll": ("dll_loaded", "FileName"),
    "CreateDirectoryW": ("directory_created", "DirectoryName"),
    "FindFirstFileExW": ("directory_enumerated", "FileName"),
    "MoveFileWithProgressW": ("file_moved", "ExistingFileName"),
    "MoveFileWithProgressTransactedW": ("file_moved", "ExistingFileName"),
}
WRITES_MEMORY = frozenset({"WriteProcessMemory", "NtWriteVirtualMemory", "NtMapViewOfSection"})
STARTS_THREAD = frozenset(
    {"CreateRemoteThread", "CreateRemoteThreadEx", "NtCreateThreadEx", "RtlCreateUserThread"}
)
_TAKE_A_PROCESS = WRITES_MEMORY | STARTS_THREAD
_OWN_PROCESS = {"0xffffffff", "0xffffffffffffffff", None}


class Traced(NamedTuple):
    """One process."""

    name: str
    calls: Sequence[str]  # in order
    on_others: frozenset[str]  # those of WRITES_MEMORY and STARTS_THREAD that it aimed at another process


@dataclass(frozen=True)
class Run:
    processes: Sequence[Traced]
    calls: Counter[str]  # by name
    events: Mapping[str, Sequence[str]]  # paths, keys and commands, under the names of Cuckoo's summary
    dropped_names: Sequence[str]
    dropped_types: Sequence[str]
    signatures: Sequence[str]  # the sandbox's own
    hosts: Sequence[str]  # that were looked up
    strings: Sequence[str]  # of the program's file

    def seen(self, *events: str) -> Iterator[str]:
        for event in events:
            yield from self.events.get(event, ())


def read_run(sample: Sample) -> Run:
    """For the type `sandbox-report`. Raises Unread where it is damaged."""
    outcome = sample.view(_read)
    if isinstance(outcome, str):
        raise Unread("damaged", outcome)
    if outcome is None:
        raise Abstain("it only mentions a sandbox report")
    return outcome


def _read(sample: Sample) -> Run | str | None:
    """A failure is kept too, so that each layer does not parse the report anew."""
    try:
        document = parse(sample.data)
        return _run_of(document) if document.behavior or document.target else None
    except Unread as unread:
        return unread.detail


def _run_of(document: Document) -> Run:
    behaviour, network = document.behavior or Behaviour(), document.network or Network()
    processes = behaviour.processes or []
    traced = list(map(_traced, processes))
    dropped, target = document.dropped or [], (document.target and document.target.file) or File()
    lookups = (each.domain or each.request for each in (*(network.domains or ()), *(network.dns or ())))
    return Run(
        traced,
        _call_counts(traced, behaviour.apistats or {}),
        _events(behaviour.summary or {}, processes),
        [name for file in dropped for name in _texts(file.name)],
        [file.type for file in dropped if file.type],
        [signature.name for signature in document.signatures or () if signature.name],
        list(dict.fromkeys(filter(None, lookups))),
        list(islice(_texts(document.strings or target.strings), _MOST_STRINGS)),
    )


def _traced(process: Process) -> Traced:
    calls = process.calls or []
    on_others = (call.api for call in calls if call.api in _TAKE_A_PROCESS and _is_on_another(call))
    return Traced(process.process_name or "a process", [call.api for call in calls], frozenset(on_others))


def _is_on_another(call: Call) -> bool:
    return call.argument("process_handle", "ProcessHandle") not in _OWN_PROCESS


def _call_counts(processes: Sequence[Traced], stated: Mapping[str, Mapping[str, int]]) -> Counter[str]:
    """Cuckoo can be set to leave the calls out, and keep only their counts."""
    listed: Counter[str] = Counter()
    counted: Counter[str] = Counter()
    for process in processes:
        listed.update(process.calls)
    for counts in stated.values():
        counted.update(counts)
    return listed | counted


def _events(summary: Mapping[str, Any], processes: Sequence[Process]) -> dict[str, list[str]]:
    events: dict[str, list[str]] = defaultdict(list)
    for name, values in summary.items():
        events[_CUCKOO_NAMES.get(name, name)] += _texts(values)
    for call in (call for process in processes for call in process.calls or ()):
        if call.api in _EVENTS_IN_CALLS:
            event, argument = _EVENTS_IN_CALLS[call.api]
            events[event] += _texts(call.argument(argument))
    return dict(events)


def _texts(value: Any) -> Iterator[str]:
    """One text, or those in a list. Of a pair, such as a move's, only the first."""
    for each in value if isinstance(value, list) else [value]:
        first = each[0] if isinstance(each, list) and each else each
        if isinstance(first, str):
            yield first
