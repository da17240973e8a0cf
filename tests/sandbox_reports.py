"""Made-up reports in each sandbox's layout. They describe no real program."""

ORDINARY_CALLS = (
    *("LdrLoadDll", "LdrGetProcedureAddress", "NtAllocateVirtualMemory", "CoCreateInstance"),
    *("CoUninitialize", "DrawTextExW", "GetSystemMetrics", "LoadResource", "FindResourceExW", "NtClose"),
)


def cuckoo(calls=ORDINARY_CALLS, **summary):
    """A call is a name, or a name and its arguments."""
    listed = [{"api": api, "arguments": arguments} for api, arguments in map(_with_arguments, calls)]
    process = {"process_name": "setup.exe", "calls": listed}
    return {"info": {"id": 1}, "behavior": {"processes": [process], "summary": summary}}


def cape(calls=ORDINARY_CALLS, **summary):
    report = cuckoo(calls, **summary)
    for call in report["behavior"]["processes"][0]["calls"]:
        call["arguments"] = [{"name": name, "value": value} for name, value in call["arguments"].items()]
    return report


def _with_arguments(call):
    return (call, {}) if isinstance(call, str) else call
