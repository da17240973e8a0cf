"""Reports as the content of a file."""

from collections.abc import Sequence
from enum import StrEnum

from malsieve.core.report import Report

_COLUMNS = {
    "path": "string",
    "sha256": "string",
    "size": "int64",
    "type": "string",
    "verdict": "string",
    "score": "double",
    "credibility": "double",
    "unsure": "bool",
    "degraded": "bool",
}


class ReportFormat(StrEnum):
    PARQUET = "parquet"  # the plain keys as columns, and the whole Report as JSON in `report`
    JSONL = "jsonl"

    def content(self, reports: Sequence[Report]) -> bytes:
        lines = [report.to_json() for report in reports]
        if self is ReportFormat.JSONL:
            return "".join(f"{line}\n" for line in lines).encode()
        import pyarrow as pa
        import pyarrow.parquet as pq

        columns = {key: pa.array([getattr(r, key) for r in reports], kind) for key, kind in _COLUMNS.items()}
        pq.write_table(
            pa.table(columns | {"report": lines}), sink := pa.BufferOutputStream(), compression="zstd"
        )
        return bytes(sink.getvalue())
