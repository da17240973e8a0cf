"""With `--emulate`: flags a program that rewrites its own code and then runs the result."""

from collections.abc import Iterator
from importlib import import_module

from malsieve.core.extras import needs_extra
from malsieve.core.report import Evidence, Level
from malsieve.core.text import counted
from malsieve.detectors.layer import NOTHING, Finding, Layer, Settings
from malsieve.formats.sample import Sample


class Emulation(Layer):
    name = "emulation"
    version = "1"
    types = frozenset({"pe", "elf"})
    order = 90

    def inspect(self, sample: Sample) -> Finding:
        from malsieve.features.opcodes.emulator import trace

        address = sample.view(trace).rewritten
        if address is None:
            return NOTHING
        detail = f"writes code at address {address:#x} and then runs it"
        return Finding([Evidence(self.name, "self-rewriting", detail, level=Level.ALERT)])

    def elaborate(self, sample: Sample) -> Iterator[Evidence]:
        from malsieve.features.opcodes.dead_code import effective
        from malsieve.features.opcodes.emulator import trace
        from malsieve.formats.code import read_code

        steps, code = sample.view(trace).steps, sample.view(read_code)
        if steps and code:
            reached = {(step.ip, step.code): step.len for step in steps if step is not None}
            detail = (
                f"ran {counted(len(reached), 'distinct instruction')}, in {sum(reached.values()):,} of "
                f"{sum(region.size for region in code.text):,} bytes of code; "
                f"{len(reached) - len(effective(steps)):,} had no effect"
            )
            yield Evidence(self.name, "coverage", detail)


def prepare(settings: Settings) -> list[Layer]:
    if not settings.emulate:
        return []
    with needs_extra("emulate"):  # said once here, and not for every file
        import_module("unicorn")
    return [Emulation()]
