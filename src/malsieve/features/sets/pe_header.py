"""A PE file's header fields under pefile's names, which is how public tables of PE features spell them."""

from malsieve.core.errors import Abstain
from malsieve.core.features import Features
from malsieve.features.feature_set import FeatureSet
from malsieve.formats.pe import read_pe
from malsieve.formats.pe.view import PE32_PLUS, SECTION_FIELDS
from malsieve.formats.sample import Sample

SECTIONS = ("text", "data", "rdata", "bss", "idata", "edata", "rsrc", "reloc", "tls", "pdata")


def extract(sample: Sample) -> Features:
    from malsieve.formats.byte_counts import count_bytes

    if (pe := sample.view(read_pe)) is None:
        raise Abstain("its PE headers cannot be read")
    numbers: dict[str, float] = {
        **pe.header,
        "Size": len(sample.data),
        "Entropy": sample.view(count_bytes).entropy(),
    }
    headers = {section.name: section.header for section in reversed(pe.sections)}
    for name in SECTIONS:
        header = headers.get(f".{name}", {})
        numbers.update((f"{name}_{field}", header.get(field, 0)) for field in SECTION_FIELDS)
    libraries = {f"dll:{library.name.lower()}" for library in pe.imports}
    functions = {
        f"import:{name}" for library in pe.imports for name in library.functions if isinstance(name, str)
    }
    return Features(numbers=numbers, tokens=sorted(libraries | functions))


def describe(sample: Sample, feature: str) -> str:
    """Asked only about a file that `extract` has read."""
    from malsieve.features.ember import layout, words
    from malsieve.features.ember.header_fields import DLL_FLAGS, FILE_FLAGS

    features = sample.view(extract)
    kind, colon, name = feature.partition(":")
    if colon:
        verb = "imports" if feature in (features.tokens or ()) else "does not import"
        return f"{verb} {'from ' if kind == 'dll' else ''}{name}"
    if (value := (features.numbers or {}).get(feature)) is None:
        return f"has no {feature}"
    if flags := {"Characteristics": FILE_FLAGS, "DllCharacteristics": DLL_FLAGS}.get(feature):
        raised = [flag for flag, bit in flags.items() if int(value) & bit]
        return f"its {feature} flags are {', '.join(raised)}" if raised else f"sets no {feature} flag"
    section, _, field = feature.partition("_")
    if section in SECTIONS:
        if not any((features.numbers or {})[f"{section}_{each}"] for each in SECTION_FIELDS):
            return f"has no section .{section}"
        return f"section .{section} has {field} {int(value):#x}"
    for position in (f"header.{feature}", f"dos.{feature}", f"general.{feature.lower()}"):
        if position in layout.NAMES:
            return words.describe(sample, layout.NAMES.index(position))
    if feature == "Magic":
        return f"is a {64 if value == PE32_PLUS else 32}-bit image (Magic)"
    return f"the header's {feature} is {int(value):#x}"


FEATURE_SET = FeatureSet(version=1, types=frozenset({"pe"}), extract=extract, describe=describe)
