"""The service's counts, in Prometheus's format."""

import time
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily
from prometheus_client.registry import Collector

from malsieve.core.errors import MalsieveError
from malsieve.core.report import Verdict
from malsieve.lab.live.review import Drift, review
from malsieve.server.service import Service

_DRIFT_SECONDS = 60  # looking for drift scores the recorded files again


def exposition(service: Service) -> bytes:
    return generate_latest(_ServiceCollector(service))


class _ServiceCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service, live = self._service, self._service.live
        scans = CounterMetricFamily("malsieve_scans", "Files scanned.", labels=["verdict"])
        for verdict in Verdict:
            scans.add_metric([verdict], service.verdicts[verdict])
        yield scans
        yield SummaryMetricFamily(
            "malsieve_upload_seconds", "Time to a verdict.", service.timed, service.seconds
        )
        yield CounterMetricFamily("malsieve_unsure", "Files that a model was unsure of.", service.unsure)
        yield CounterMetricFamily("malsieve_refusals", "Clients refused under overload.", service.refusals)
        yield GaugeMetricFamily(
            "malsieve_scanning", "Uploads with a worker, or waiting for one.", service.scanning
        )
        yield GaugeMetricFamily(
            "malsieve_degraded", "1 while a model is missing.", bool(live.scanner.missing)
        )
        yield GaugeMetricFamily("malsieve_generation", "Rises with each update.", live.generation)
        yield GaugeMetricFamily(
            "malsieve_update_failed", "1 if the latest update was refused.", bool(live.error)
        )
        alarms = GaugeMetricFamily("malsieve_drift_alarm", "1 while recorded files drift.", labels=["model"])
        shares = GaugeMetricFamily(
            "malsieve_drift_unsure_share", "Of the latest recorded files.", labels=["model"]
        )
        for drift in _drift(live.scanner.settings.home, int(time.monotonic() // _DRIFT_SECONDS)):
            alarms.add_metric([drift.model], drift.alarm)
            if drift.unsure_share is not None:
                shares.add_metric([drift.model], drift.unsure_share)
        yield from (alarms, shares)


@lru_cache(maxsize=1)
def _drift(home: Path, period: int) -> list[Drift]:
    try:
        return review(home, count=0).drift
    except MalsieveError:  # a damaged update, which malsieve_update_failed shows
        return []
