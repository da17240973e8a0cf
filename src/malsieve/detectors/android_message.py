"""Writing the thin client's message for a model. `layers.android_message` is the reader."""

from typing import TYPE_CHECKING

from malsieve.core.errors import MalsieveError
from malsieve.core.features import Features
from malsieve.detectors.model_layer import feature_set_of
from malsieve.features.android.message import LARGEST, Layout, model_id
from malsieve.store.home import default_home
from malsieve.store.models import Located, ModelStore

if TYPE_CHECKING:
    from malsieve.learn.model import Model


def layout_of(located: Located, model: "Model") -> Layout:
    if model.correction:
        raise MalsieveError(
            f"{located} has been adapted, and its correction reads more of an app than a message holds. "
            "Give --model an earlier version from `malsieve models list`, here and to the scan."
        )
    return Layout(model_id(located.checksum), *model.inputs)


def compose(features: Features, model: str = "android") -> bytes:
    """The message for an app with these features, to a model given by name or folder."""
    located = ModelStore(default_home()).find(model)
    if located.manifest.feature_set != "android":
        raise MalsieveError(f"{model} is not a model of Android apps, so it takes no message.")
    feature_set_of(located.name, located.manifest)
    if (features.numbers or {}).get("archive.unread_parts"):
        raise MalsieveError(
            "Part of the app cannot be read, which a message would hide. Scan the app itself."
        )
    layout = layout_of(located, located.load())
    if layout.size > LARGEST:
        raise MalsieveError(
            f"{model} reads {len(layout.tokens):,} tokens, too many for a message of {LARGEST:,} bytes. "
            "Train it again with --select 4000 or fewer."
        )
    return layout.encode(features)
