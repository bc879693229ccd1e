"""Several embedders as one.

A weighted mean of cosine distances is the cosine distance between the joined vectors, each scaled
by the root of its weight. Averaging min-max scaled distances is such a mean, shifted and stretched,
so it too needs only those vectors and one cut.
"""

from collections.abc import Sequence

import numpy as np

from ray_pipeline.speakers.settings import SpeakerSettings
from ray_pipeline.speakers.vectors import Vectors

RANGE_SAMPLE = 4096  # with more voices than this, a sample gives the least and greatest distance
MIN_RANGE = 0.05  # two voices have one distance, and so no range


def joined(by_model: Sequence[Vectors], settings: SpeakerSettings) -> tuple[Vectors, float]:
    """One vector for each voice from its unit vectors, and the distance that parts speakers."""
    weights = np.ones(len(by_model))
    cut = settings.max_distance
    if settings.scaled_threshold is not None and len(by_model[0]) > 1:
        least, greatest = np.array([_range(vectors) for vectors in by_model]).T
        weights = 1 / np.maximum(greatest - least, MIN_RANGE)
        scaled = np.average(least + settings.scaled_threshold / weights, weights=weights)
        # Scaling stretches any distances over 0 to 1, even those within one narrator.
        cut = float(np.clip(scaled, settings.same_distance, settings.max_distance))
    roots = np.sqrt(weights / weights.sum()).astype(np.float32)
    return np.hstack([root * vectors for root, vectors in zip(roots, by_model, strict=True)]), cut


def _range(vectors: Vectors) -> tuple[float, float]:
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[:RANGE_SAMPLE]]
    distances = (1 - sample @ sample.T)[~np.eye(len(sample), dtype=bool)]
    return float(distances.min()), float(distances.max())
