"""k-means with k-means++ starts, and the silhouette to choose k."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from malsieve.learn.table import Indices

Points = NDArray[np.float64]

RESTARTS = 10
MOST_ROUNDS = 100
MOST_SILHOUETTE_POINTS = 2000  # it compares all pairs, so more are sampled


class Clustering(NamedTuple):
    clusters: Indices  # for each point; 0 is the largest
    centres: Points
    squared_error: float


def standardised(points: Points) -> Points:
    spread = points.std(axis=0)
    return np.asarray((points - points.mean(axis=0)) / np.where(spread > 1e-9, spread, 1))


def kmeans(points: Points, k: int, random: np.random.Generator) -> Clustering:
    """The best of several starts. It has fewer than `k` clusters where there are fewer distinct points."""
    runs = (_lloyd(points, _spread_out(points, k, random)) for _ in range(RESTARTS))
    return min(runs, key=lambda run: run.squared_error)


def best_clustering(
    points: Points, ks: Iterable[int], random: np.random.Generator
) -> tuple[Clustering, float]:
    """The one of highest mean silhouette, and that silhouette."""
    sample = random.permutation(len(points))[:MOST_SILHOUETTE_POINTS]
    distances = np.sqrt(_squared_distances(points[sample], points[sample]))
    tried = (kmeans(points, k, random) for k in ks)
    return max(
        ((each, _silhouette(distances, each.clusters[sample])) for each in tried), key=lambda pair: pair[1]
    )


def _silhouette(distances: Points, clusters: Indices) -> float:
    """A point that is alone in its cluster counts 0."""
    _, clusters, sizes = np.unique(clusters, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return 0.0
    own = np.eye(len(sizes), dtype=bool)[clusters]
    totals = distances @ own
    within = totals[own] / np.maximum(sizes[clusters] - 1, 1)
    nearest = np.where(own, np.inf, totals / sizes).min(axis=1)
    return float(
        np.mean((sizes[clusters] > 1) * (nearest - within) / np.maximum(within, nearest).clip(1e-12))
    )


def _spread_out(points: Points, k: int, random: np.random.Generator) -> Points:
    centres = [random.choice(points)]
    gaps = np.square(points - centres[0]).sum(axis=1)
    while len(centres) < k and gaps.any():
        centres.append(random.choice(points, p=gaps / gaps.sum()))
        gaps = np.minimum(gaps, np.square(points - centres[-1]).sum(axis=1))
    return np.array(centres)


def _lloyd(points: Points, centres: Points) -> Clustering:
    for _ in range(MOST_ROUNDS):
        nearest = _squared_distances(points, centres).argmin(axis=1)
        sizes = np.bincount(nearest)
        by_size = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        members = nearest[:, None] == by_size
        before, centres = centres, members.T @ points / sizes[by_size, None]
        if np.array_equal(before, centres):
            break
    clusters = members.argmax(axis=1)
    return Clustering(clusters, centres, float(np.square(points - centres[clusters]).sum()))


def _squared_distances(first: Points, second: Points) -> Points:
    lengths = np.square(first).sum(axis=1)[:, None] + np.square(second).sum(axis=1)
    return np.asarray(np.maximum(lengths - 2 * first @ second.T, 0))
