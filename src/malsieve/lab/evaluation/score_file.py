"""What `evaluate --scores` writes."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from malsieve.core.files import replacing
from malsieve.core.progress import Progress, silent
from malsieve.lab.data.dataset import UNLABELLED, Dataset
from malsieve.lab.evaluation.evaluate import Evaluation, matched_to, of_judged_type, score_all
from malsieve.learn.conformal.carried import named_families
from malsieve.learn.model import UNKNOWN, Model


def write_scores(
    path: Path, model: Model, data: Dataset, evaluation: Evaluation, progress: Progress = silent
) -> None:
    """A row for every row of the data, in its order, whether or not the figures count it."""
    data, _ = matched_to(model.manifest, data)
    counted = evaluation.counted
    scores = np.empty((data.size, evaluation.scores.shape[1]))
    scores[counted] = evaluation.scores
    scores[~counted] = score_all(model, data.take(~counted).table, progress)
    judged = of_judged_type(model.manifest, data.types, data.size) & ~np.isnan(scores[:, 0])
    if model.manifest.target == "family":
        predictions = pa.array(np.where(judged, named_families(model, data.table, scores), UNKNOWN))
    else:
        predictions = pa.array(model.flags(scores) & judged).cast(pa.int8())
    facts = {"path": data.paths, "sha256": data.sha256, "date": data.dates, "family": data.families}
    table = pa.table(
        {
            "score": np.nan_to_num(scores).max(axis=1),
            "prediction": predictions,
            "judged": judged,
            "counted": counted,
            "label": pa.array(data.labels, mask=data.labels == UNLABELLED),
            **{name: column for name, column in facts.items() if column is not None},
        }
    )
    with replacing(path) as scratch:
        pq.write_table(table, scratch)
