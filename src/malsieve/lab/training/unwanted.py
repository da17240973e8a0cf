"""The second judgement of an Android model: whether an app that it flags is malware or merely unwanted."""

from dataclasses import replace

import numpy as np

from malsieve.lab.data.dataset import MALICIOUS, Dataset, Mask
from malsieve.lab.training.android_tuning import train_tuned
from malsieve.lab.training.plan import Plan
from malsieve.learn.model import Model

# Model-labelled: families that are advertising kits or ad-driven apps, as APIGraph's labels name them.
# Those that also hide, root or install by stealth (hiddad, shedun, ztorg) count as malware.
UNWANTED_FAMILIES = frozenset(
    {
        *("adflex", "admogo", "adware", "adwo", "airpush", "appad", "appoffer", "batmobi", "cimsci"),
        *("dianjin", "dianle", "domob", "dowgin", "ewind", "fictus", "gappusin", "igexin", "kuguo", "kyview"),
        *("leadbolt", "minimob", "mobidash", "mobwin", "nativead", "oimobi", "pandaad", "pua", "pushad"),
        *("revmob", "uapush", "utchi", "viser", "waps", "wooboo", "xynyin", "youmi", "zdtad"),
    }
)

_FINDS = "potentially-unwanted"
_OPTIONS = {"trees": "100", "rate": "0.1"}
_MISNAMED_MALWARE = 0.05  # malware wins a close call
_FEWEST_OF_EACH = 100


def is_unwanted(data: Dataset) -> Mask:
    families = [""] * data.size if data.families is None else data.families.tolist()
    return np.array([family.lower() in UNWANTED_FAMILIES for family in families], np.bool_)


def with_unwanted(model: Model, data: Dataset, plan: Plan) -> Model:
    """Adds the judgement, where the data names enough families of both kinds."""
    if data.feature_set != "android" or plan.target != "label":
        return model
    flagged = data.take((data.labels == MALICIOUS) & data.in_family())
    unwanted = is_unwanted(flagged)
    if min(unwanted.sum(), (~unwanted).sum()) < _FEWEST_OF_EACH:
        return model
    kinds = replace(flagged, labels=unwanted.astype(np.int8))
    judgement = train_tuned(kinds, Plan(options=_OPTIONS, seed=plan.seed, fpr=_MISNAMED_MALWARE))
    companion = replace(judgement.with_manifest(finds=_FINDS), attachments={})
    return replace(model, companions={**model.companions, "unwanted": companion})
