"""PDF (ISO 32000). `sample.view(read_pdf)` gives the one view that every layer shares."""

from malsieve.formats.pdf.document import Document
from malsieve.formats.sample import Sample

__all__ = ["Document", "read_pdf"]


def read_pdf(sample: Sample) -> Document:
    return Document(sample.data)
