import numpy as np
import pytest
from sklearn.metrics import silhouette_score

from malsieve.learn.kmeans import best_clustering, kmeans


def test_check_values():
    found = kmeans(np.array([[0, 0], [0, 1], [10, 0], [10, 1.0]]), 2, np.random.default_rng(0))
    assert sorted(found.centres.tolist()) == [[0, 0.5], [10, 0.5]]
    assert found.squared_error == 1


def test_the_silhouette_finds_the_number_of_blobs_and_agrees_with_sklearn():
    random = np.random.default_rng(0)
    points = np.repeat(np.eye(3) * 10, [30, 20, 10], axis=0) + random.normal(size=(60, 3))
    found, silhouette = best_clustering(points, range(2, 7), random)
    assert found.clusters.tolist() == [0] * 30 + [1] * 20 + [2] * 10
    assert silhouette == pytest.approx(silhouette_score(points, found.clusters))


def test_identical_points_are_one_cluster():
    found, silhouette = best_clustering(np.ones((5, 2)), [2, 3], np.random.default_rng(0))
    assert (found.clusters.tolist(), silhouette) == ([0] * 5, 0)
