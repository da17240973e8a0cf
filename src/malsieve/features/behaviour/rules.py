"""A few things that a run can show, in terms an analyst knows. Each rule gives its proof, or None."""

import re
from collections.abc import Callable, Iterable
from itertools import chain
from typing import NamedTuple

from malsieve.formats.sandbox.run import STARTS_THREAD, WRITES_MEMORY, Run

MANY_DOCUMENTS = 20
_LONGEST_QUOTE = 160

_TAKES_OVER_THREAD = frozenset(
    {"NtSetContextThread", "SetThreadContext", "NtQueueApcThread", "NtQueueApcThreadEx", "QueueUserAPC"}
)
_STARTUP_KEY = re.compile(
    r"\\CurrentVersion\\(?:(?:Policies\\Explorer\\)?Run(?:Once(?:Ex)?|Services)?\\"
    r"|Winlogon\\(?:Shell|Userinit)$|Windows\\(?:AppInit_DLLs|Load)$"
    r"|Image File Execution Options\\[^\\]+\\Debugger$)"
    r"|\\Services\\[^\\]+\\(?:ImagePath|Parameters\\ServiceDll)$",
    re.IGNORECASE,
)
_STARTUP_FILE = re.compile(r"\\Programs\\Startup\\(?!desktop\.ini$).|\\Windows\\Tasks\\.", re.IGNORECASE)
_STARTUP_COMMAND = re.compile(
    r"\bschtasks\b.{0,200}[/-]create\b|\bsc(?:\.exe)?\"?\s{1,9}create\b|Register-ScheduledTask", re.IGNORECASE
)
_AGAINST_BACKUPS = re.compile(
    r"\b(?:delete\s{1,9}(?:shadows|catalog|systemstatebackup)|resize\s{1,9}shadowstorage"
    r"|shadowcopy\b.{0,200}(?:delete|remove-)|recoveryenabled\s{1,9}(?:no|off))|_shadowcopy.{0,200}(?:delete|remove-)",
    re.IGNORECASE,
)
_DOCUMENT = re.compile(
    r"\.(?:doc[xm]?|xls[xm]?|pptx?|od[tsp]|pdf|rtf|txt|csv|jpe?g|png|psd|mp[34]|zip|rar|7z|sql|mdb|pst)$"
)
_SCRATCH = re.compile(r"\\(?:appdata|temp|local settings|programdata|windows)\\")


class Rule(NamedTuple):
    name: str
    meaning: str
    attack: str
    proof: Callable[[Run], str | None]


def _injection(run: Run) -> str | None:
    for process in run.processes:
        writes = process.on_others & WRITES_MEMORY
        starts = process.on_others & STARTS_THREAD or _TAKES_OVER_THREAD.intersection(process.calls)
        if writes and starts:
            return _quoted(f"{process.name} calls {min(writes)} and {min(starts)}")
    return None


def _persistence(run: Run) -> str | None:
    return _first(
        chain(
            filter(_STARTUP_KEY.search, run.seen("regkey_written")),
            filter(_STARTUP_FILE.search, run.seen("file_written", "file_created")),
            filter(_STARTUP_COMMAND.search, run.seen("command_line")),
            (f"service {name}" for name in run.seen("created_services")),
            (name for name in ("CreateServiceA", "CreateServiceW") if name in run.calls),
        )
    )


def _mass_rewriting(run: Run) -> str | None:
    """An installer writes many files too, but it makes them, and does not read them first."""

    def paths(*events: str) -> set[str]:
        return set(map(str.lower, run.seen(*events)))

    changed = (paths("file_written") & paths("file_read")) | paths("file_deleted", "file_moved")
    documents = [
        path
        for path in changed - paths("file_created")
        if _DOCUMENT.search(path) and not _SCRATCH.search(path)
    ]
    if len(documents) < MANY_DOCUMENTS:
        return None
    return f"{len(documents):,} files, such as {_quoted(min(documents))}"


def _deleting_backups(run: Run) -> str | None:
    return _first(filter(_AGAINST_BACKUPS.search, run.seen("command_line", "wmi_query")))


def _first(proofs: Iterable[str]) -> str | None:
    return next(map(_quoted, proofs), None)


def _quoted(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "..."


RULES = (
    Rule("injection", "Puts code into another process and starts it", "T1055", _injection),
    Rule("persistence", "Arranges for a program to start by itself", "T1547", _persistence),
    Rule("mass-rewriting", "Rewrites, renames or deletes many documents", "T1486", _mass_rewriting),
    Rule("deletes-backups", "Removes backups or turns recovery off", "T1490", _deleting_backups),
)
