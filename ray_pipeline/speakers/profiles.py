"""What the voices of a speaker say about it: how alike they are, and how high."""

from dataclasses import dataclass

import numpy as np

from ray_pipeline.speakers.linking import Linked
from ray_pipeline.speakers.parts import Numbers, Parts
from ray_pipeline.speakers.settings import SpeakerSettings
from ray_pipeline.speakers.vectors import (
    Labels,
    group_means,
    members,
    nearest,
    typical_similarities,
)

_MOST_WITH_NEIGHBOUR = 2000  # of speakers with one voice; there may be a hundred thousand


def similarities(parts: Parts, linked: Linked, speaker: Labels) -> Numbers:
    """The cosine between each part's voice and the mean of its speaker's typical voices."""
    result = np.full(len(parts), np.nan)
    if parts.embedded.any():
        labels = np.unique(speaker[parts.embedded], return_inverse=True)[1]
        seconds = parts.seconds[parts.embedded].astype(np.float32)
        result[parts.embedded] = typical_similarities(linked.vectors, seconds, labels)
    return result


@dataclass(frozen=True, slots=True)
class Separation:
    """For each speaker; NaN and -1 where unknown."""

    score: Numbers
    nearest: Labels
    nearest_similarity: Numbers  # the mean cosine between its voices and that speaker's


def separation(parts: Parts, linked: Linked, speaker: Labels, count: int) -> Separation:
    """The score is 100 × (1 − a ÷ b), and at least 0; a speaker with one voice has none.

    a is the mean distance between the speaker's voices. b is their mean distance to the nearest
    other speaker's, and at most 1, which is that of unrelated voices.
    """
    found = Separation(np.full(count, np.nan), np.full(count, -1), np.full(count, np.nan))
    if not parts.embedded.any():
        return found
    present, labels, voices = np.unique(
        speaker[parts.embedded], return_inverse=True, return_counts=True
    )
    means = group_means(linked.vectors, linked.weights, labels, len(present))
    totals, squares = (np.bincount(labels, linked.weights**power) for power in (1, 2))
    scored = np.flatnonzero(voices > 1)
    if len(present) > 1:
        wanted = np.union1d(scored, np.argsort(-totals)[:_MOST_WITH_NEIGHBOUR])
        other, found.nearest_similarity[present[wanted]] = nearest(means[wanted], means, wanted)
        found.nearest[present[wanted]] = present[other]
    with_itself = (squares / totals**2)[scored]  # the share of pairs that are one voice twice
    within = (1 - np.square(means[scored]).sum(1)) / (1 - with_itself)
    between = np.clip(1 - np.nan_to_num(found.nearest_similarity[present[scored]]), 1e-6, 1)
    found.score[present[scored]] = np.clip(100 * (1 - within / between), 0, 100)
    return found


def pitch_quartiles(parts: Parts, speaker: Labels, count: int) -> Numbers:
    """(speakers, 3), over the median pitches of each one's voices, by their seconds."""
    quartiles = np.full((count, 3), np.nan)
    measured = np.flatnonzero((speaker >= 0) & np.isfinite(parts.f0_hz))
    measured = measured[np.argsort(parts.f0_hz[measured])]
    for rows in members(speaker[measured]):
        own = measured[rows]
        seconds = np.cumsum(parts.seconds[own])
        places = np.searchsorted(seconds, seconds[-1] * np.array([0.25, 0.5, 0.75]))
        quartiles[speaker[own[0]]] = parts.f0_hz[own[places]]
    return quartiles


def gender_by_pitch(quartiles_hz: Numbers, settings: SpeakerSettings) -> str | None:
    """Decided only where three quarters of the speech agrees."""
    lower, _, upper = quartiles_hz
    if upper < settings.male_below_hz:
        return "male"
    return "female" if lower > settings.female_above_hz else None
