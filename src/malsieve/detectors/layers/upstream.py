"""A real clamd as one more layer, so that operators keep ClamAV's database."""

from malsieve.detectors.layer import Layer, Settings


def prepare(settings: Settings) -> list[Layer]:
    if settings.upstream is None:
        return []
    from malsieve.detectors.signatures.clamav import ClamavLayer

    return [ClamavLayer(settings.upstream)]
