"""Groups of unknown files, by k-means on their HMM scores (Annachhatre et al., 2015)."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec
import numpy as np

from malsieve.core.errors import MalsieveError
from malsieve.engine.extract import Extracted
from malsieve.learn.kmeans import Points, best_clustering, standardised
from malsieve.pages import page, plots

MOST_CLUSTERS = 15


class Cluster(msgspec.Struct):
    cluster: int
    size: int
    folder: str  # the one that most of its files are in, which names it where folders are families


class Placed(msgspec.Struct):
    path: str
    sha256: str | None
    cluster: int
    position: tuple[float, float]  # on the two principal axes


class LeftOut(msgspec.Struct):
    path: str
    reason: str


class Clusters(msgspec.Struct):
    k: int
    silhouette: float
    purity: float | None  # the share of files in their cluster's `folder`; None if there is only one
    clusters: list[Cluster]
    files: list[Placed]
    left_out: list[LeftOut]


def cluster(extracted: Sequence[Extracted], k: int | None = None, seed: int = 0) -> Clusters:
    """Without `k`, the number of clusters with the best silhouette."""
    files = [file for file in extracted if file.features]
    left_out = [LeftOut(file.path, file.problem) for file in extracted if file.problem]
    if len(files) < (needed := max(k or 0, 2)):
        why = f" {left_out[0].path} is left out: {left_out[0].reason}." if left_out else ""
        raise MalsieveError(
            f"Clustering takes {needed} files with readable code, and there are {len(files)}.{why}"
        )
    scores = np.array(
        [[*file.features.numbers.values()] for file in files if file.features and file.features.numbers]
    )
    points = standardised(scores)
    ks = [k] if k else range(2, max(2, min(MOST_CLUSTERS, len(files) - 1)) + 1)
    found, silhouette = best_clustering(points, ks, np.random.default_rng(seed))
    placed = [
        Placed(file.path, file.sha256, number + 1, (x, y))
        for file, number, (x, y) in zip(
            files, found.clusters.tolist(), _on_plane(points).tolist(), strict=True
        )
    ]
    folders = [Counter[str]() for _ in found.centres]
    for file in placed:
        folders[file.cluster - 1][Path(file.path).parent.name] += 1
    clusters = [
        Cluster(number, each.total(), each.most_common(1)[0][0]) for number, each in enumerate(folders, 1)
    ]
    purity = sum(max(each.values()) for each in folders) / len(files)
    return Clusters(
        len(clusters),
        silhouette,
        purity if len(set().union(*folders)) > 1 else None,
        clusters,
        placed,
        left_out,
    )


def write_cluster_page(path: Path, result: Clusters) -> None:
    members = {
        f"cluster {each.cluster}": [file for file in result.files if file.cluster == each.cluster]
        for each in result.clusters
    }
    series = {name: [file.position for file in files] for name, files in members.items()}
    axes = plots.Axis("first principal axis"), plots.Axis("second principal axis")
    page.write_page(
        path,
        f"{len(result.files):,} files in {result.k} clusters",
        page.paragraph(f"The mean silhouette is {result.silhouette:.2f}."),
        plots.scatter("HMM scores", series, *axes),
        *(
            page.section(
                name.capitalize(), page.table(("file", "SHA-256"), ((f.path, f.sha256) for f in files))
            )
            for name, files in members.items()
        ),
    )


def _on_plane(points: Points) -> Points:
    return np.asarray(points @ np.linalg.svd(points, full_matrices=False)[2][:2].T)
