"""Wang's (2016) statistical features: the certificate fields that lean most to one class."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from malsieve.lab.data.feature_sets import only_words
from malsieve.learn.matrix import rows_of
from malsieve.learn.table import Table

_KEPT = 100
_FEWEST_ROWS = 20  # a rarer field would only teach the model one signer by heart


def with_telling_certificates(table: Table, labels: NDArray[np.intp]) -> Table:
    """Without the other `certificate:` tokens. Tokens of other kinds all stay."""
    tokens = table.tokens
    if tokens is None:
        return table
    is_field = np.array([token.startswith("certificate:") for token in tokens.vocabulary], bool)
    if not is_field.any():
        return table
    rows = np.bincount(tokens.ids, minlength=len(is_field))
    malicious = np.bincount(tokens.ids, labels[rows_of(tokens.offsets)], len(is_field))
    ratio = (malicious + 1) / (labels.sum() + 2) / ((rows - malicious + 1) / (len(labels) - labels.sum() + 2))
    common = np.flatnonzero(is_field & (rows >= _FEWEST_ROWS))
    kept = ~is_field
    kept[common[np.argsort(-np.abs(np.log(ratio[common])), kind="stable")[:_KEPT]]] = True
    return replace(table, tokens=only_words(tokens, kept))
