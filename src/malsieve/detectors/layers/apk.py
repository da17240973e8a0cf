"""Tampering with an APK, and for a closer look the app's identity and the empirical flags that it raises."""

from collections.abc import Iterator

from malsieve.core.report import Evidence, Level
from malsieve.detectors.layer import Finding, Layer, Settings
from malsieve.formats.sample import Sample


class ApkLayer(Layer):
    name = "apk"
    version = "1"
    types = frozenset({"apk"})
    order = 30

    def inspect(self, sample: Sample) -> Finding:
        from malsieve.formats.android.app import read_app

        return Finding(
            [
                Evidence(self.name, f"tampered:{name}", detail, level=Level.ALERT)
                if is_tampering
                else Evidence(self.name, name, detail)
                for name, detail, is_tampering in sample.view(read_app).oddities
            ]
        )

    def elaborate(self, sample: Sample) -> Iterator[Evidence]:
        from malsieve.features.android.flags import FLAGS, raised_flags
        from malsieve.formats.android.app import read_app

        app = sample.view(read_app)
        manifest = app.require_manifest()
        version = manifest.version_name or manifest.version_code
        yield Evidence(self.name, "package", f"{manifest.package}, version {version}")
        schemes = ", ".join(sorted(app.signing.schemes))
        for certificate in app.signing.certificates:
            subject = ", ".join(certificate.subject.values())
            detail = f"{subject} (SHA-256 {certificate.sha256}; {schemes}; not verified)"
            yield Evidence(self.name, "signer", detail)
        for name in raised_flags(app):
            if name != "tampered":  # already reported, in detail
                yield Evidence(self.name, name.replace("_", "-"), FLAGS[name].words)


def prepare(settings: Settings) -> list[Layer]:
    return [ApkLayer()]
