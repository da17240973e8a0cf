"""How much some layers add to the CPU time of a default scan. It scans with the models of the store.

    python benchmarks/layer_cost.py FOLDER heuristics pe-flagnet

The first round with the layers pays for their imports and their models, as each worker of a scan does.
"""

import sys
import time

from tables import header, row

from malsieve.core.limits import Limits
from malsieve.detectors.layer import Layer, Settings
from malsieve.detectors.layers import LAYERS
from malsieve.engine.examiner import Examiner
from malsieve.engine.walk import walk
from malsieve.store.home import default_home

folder, *names = sys.argv[1:]
prepared = (layer for prepare in LAYERS.values() for layer in prepare(Settings(default_home())))
layers = sorted((layer for layer in prepared if isinstance(layer, Layer)), key=lambda layer: layer.order)
if unknown := set(names) - {layer.name for layer in layers}:
    sys.exit(f"A default scan has no layer {', '.join(unknown)}.")
with_them = Examiner(layers, Limits(), ())
without = Examiner([layer for layer in layers if layer.name not in names], Limits(), ())
sources = list(walk(folder))


def seconds(examiner: Examiner, source) -> float:
    start = time.process_time()
    examiner.handle(source, lambda report: None)
    return time.process_time() - start


for source in sources:
    seconds(without, source)
header("Round", "Without", "With", "Added")
for number in (1, 2):
    # File by file, so that both meet the same load; in turns, so that neither always finds the cache warm.
    times = [
        [seconds(examiner, source) for examiner in (without, with_them)[::turn]][::turn]
        for source, turn in zip(sources, (1, -1) * len(sources), strict=False)
    ]
    before, after = map(sum, zip(*times, strict=True))
    row(number, f"{before:.2f} s", f"{after:.2f} s", f"{after / before - 1:.1%}")
