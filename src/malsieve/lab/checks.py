"""What would make figures look better than they are (Pendlebury et al. 2019). Each check yields warnings."""

import hashlib
from collections.abc import Iterable, Iterator

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from malsieve.core.errors import unknown_format
from malsieve.core.text import listing
from malsieve.lab.data.dataset import CLEAN, MALICIOUS, NO_GROUP, Dataset, Mask, Period
from malsieve.learn.model import Model
from malsieve.learn.tensors import pack

TRAINED_ON = "trained-on.safetensors"
"""The attachment by which a model knows its training files and groups again."""

_FORMAT = 1
_TOLERANCE = np.timedelta64(31, "D")
_STRAGGLERS = 0.05  # the share of a class that may lie outside the other's time
_ANDROID_SHARES = (0.08, 0.12)
_OTHER_SHARES = (0.0, 0.25)


def record_of(data: Dataset) -> dict[str, bytes]:
    """The attachments that let `leakage` work. They hold digests of the hashes, and so name no file."""
    if data.sha256 is None and data.groups is None:
        return {}
    record = {name: np.unique(marks[marks != NO_GROUP]) for name, marks in _marks(data).items()}
    return {TRAINED_ON: pack(record | {"format": np.array([_FORMAT])})}


def leakage(model: Model, data: Dataset) -> Iterator[str]:
    record = _record_in(model)
    for name, marks in _marks(data).items():
        if shared := np.isin(marks, record.get(name, [])).sum():
            yield f"Leakage: {shared:,} of {data.size:,} test rows share their {name} with training rows."


def was_trained_on(model: Model, hashes: Iterable[str]) -> Mask:
    return np.isin(_digests(hashes), _record_in(model).get("hash", []))


def _record_in(model: Model) -> dict[str, NDArray[np.int64]]:
    if TRAINED_ON not in model.attachments:
        return {}
    record: dict[str, NDArray[np.int64]] = safetensors.numpy.load(model.attachments[TRAINED_ON])
    if record["format"][0] != _FORMAT:
        raise unknown_format(TRAINED_ON, record["format"][0])
    return record


def _digests(hashes: Iterable[str]) -> NDArray[np.int64]:
    digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in hashes)
    return np.frombuffer(b"".join(digests), "<i8")


def _marks(data: Dataset) -> dict[str, NDArray[np.int64]]:
    marks = {} if data.groups is None else {"group": data.groups.astype(np.int64)}
    if data.sha256 is not None:
        marks["hash"] = np.where(data.sha256 == "", NO_GROUP, _digests(data.sha256))
    return marks


def overlap(model: Model, data: Dataset) -> Iterator[str]:
    """Training must come strictly before testing."""
    last = model.manifest.data.last
    if last and data.dates is not None and (early := (data.dates <= np.datetime64(last)).sum()):
        day_after = np.datetime64(last) + np.timedelta64(1, "D")
        yield (
            f"Leakage in time: {early:,} of {data.size:,} test rows are not after the training data, which "
            f"ends on {last}. Test with --since {day_after}, or train with --until."
        )


def foreign_tokens(model: Model, data: Dataset) -> Iterator[str]:
    """Two `tokens` columns can share a name and nothing else."""
    encoding, tokens = model.method.encoding(), data.table.tokens
    if encoding and encoding.tokens and tokens and set(encoding.tokens).isdisjoint(tokens.vocabulary):
        yield f"The data has none of the model's tokens, such as {listing(encoding.tokens[:2])}."


def mismatched_classes(data: Dataset) -> Iterator[str]:
    """Where the classes are of different times, a model can tell them apart by age."""
    if data.dates is None:
        return
    clean, malicious = (
        data.dates[(data.labels == label) & ~np.isnat(data.dates)] for label in (CLEAN, MALICIOUS)
    )
    if not (len(clean) and len(malicious)):
        return
    first, last = (
        max(clean.min(), malicious.min()) - _TOLERANCE,
        min(clean.max(), malicious.max()) + _TOLERANCE,
    )
    if any(np.mean((dates < first) | (dates > last)) > _STRAGGLERS for dates in (clean, malicious)):
        yield (
            f"Mismatched periods: clean files are from {clean.min()} to {clean.max()} and malware is from "
            f"{malicious.min()} to {malicious.max()}, so age alone can tell them apart."
        )


def mismatched_periods(data: Dataset, length: Period) -> Iterator[str]:
    """The same within each period."""
    if data.dates is None or len(np.unique(data.labels)) < 2:
        return
    uneven = []
    for name, rows in data.periods(length):
        days, labels = data.dates[rows].astype(np.int64), data.labels[rows]
        middles = [np.median(days[labels == label]) for label in np.unique(labels)]
        if len(middles) < 2 or np.ptp(middles) > _TOLERANCE.astype(int):
            uneven.append(name)
    if uneven:
        yield f"Mismatched periods: a class is absent, or over a month from the other, in {listing(uneven)}."


def malware_share(data: Dataset) -> Iterator[str]:
    """Precision, F1 and PR AUC all rise with the share of malware."""
    share = float(np.mean(data.labels == MALICIOUS))
    low, high = _ANDROID_SHARES if data.feature_set == "android" else _OTHER_SHARES
    if 0 < share < 1 and not low <= share <= high:
        usual = "about 10% of apps are" if data.feature_set == "android" else "far fewer files are"
        yield (
            f"Unrealistic malware share: {share:.0%} of the test rows, while in the field {usual} malicious. "
            "Precision, F1 and PR AUC will differ there; the other figures do not depend on it."
        )
