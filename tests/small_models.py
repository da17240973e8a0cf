"""Small real models, and a server to fetch them from, for the tests of the store and the layers."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np

from malsieve.learn.encoder import Encoder
from malsieve.learn.manifest import Columns, Manifest, Threshold
from malsieve.learn.methods.linear import Linear
from malsieve.learn.model import Model


def machine_model(above, **manifest):
    """Scores PE files near 1 where their Machine field is above a value, and near 0 where it is below."""
    scaling = np.array([[np.log1p(above)], [0.001]], np.float32)
    method = Linear(Encoder(numbers=("Machine",)), scaling, np.ones((1, 1)), np.zeros(1))
    described = {
        "method": "linear",
        "columns": Columns(numbers=("Machine",)),
        "feature_set": "pe-header",
        "feature_version": 1,
        "types": ("pe",),
        "strict": Threshold(0.9, 0.001),
        "loose": Threshold(0.6, 0.01),
    }
    return Model(Manifest(**described | manifest), method)


def quiet_model(**manifest):
    return machine_model(0xFFFF, **manifest)


def arm_model(**manifest):
    return machine_model(0x9000, **manifest)


def noisy_model(**manifest):
    return machine_model(1, **manifest)


@contextmanager
def serving(folder):
    """Yields a loopback URL for the folder, and the list of the paths that were asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

        def log_error(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()
