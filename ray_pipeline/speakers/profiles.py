"""What the voices of a speaker say about it: how alike they are, and how high."""

import numpy as np

from ray_pipeline.speakers.linking import Linked
from ray_pipeline.speakers.parts import Numbers, Parts
from ray_pipeline.speakers.settings import SpeakerSettings
from ray_pipeline.speakers.vectors import Labels, group_means, members, nearest, unit

_BLOCK = 1 << 14  # rows copied at once


def similarities(parts: Parts, linked: Linked, speaker: Labels) -> Numbers:
    """The cosine between each part's voice and its speaker's mean voice."""
    labels = np.unique(speaker[parts.embedded], return_inverse=True)[1]
    centres = unit(group_means(linked.vectors, linked.weights, labels, labels.max(initial=0) + 1))
    own = np.zeros(len(labels))
    for first in range(0, len(labels), _BLOCK):
        rows = slice(first, first + _BLOCK)
        own[rows] = np.einsum("ij,ij->i", linked.vectors[rows], centres[labels[rows]])
    result = np.full(len(parts), np.nan)
    result[parts.embedded] = own
    return result


def cluster_scores(parts: Parts, linked: Linked, speaker: Labels, count: int) -> Numbers:
    """100 × (1 − a ÷ b), and at least 0; none for a speaker with one voice.

    a is the mean distance between the speaker's voices. b is their mean distance to the nearest
    other speaker's, and at most 1, which is that of unrelated voices.
    """
    labels = speaker[parts.embedded]
    scored = np.flatnonzero(np.bincount(labels, minlength=count) > 1)
    scores = np.full(count, np.nan)
    if len(scored):
        means = group_means(linked.vectors, linked.weights, labels, count)
        totals, squares = (np.bincount(labels, linked.weights**p)[scored] for p in (1, 2))
        with_itself = squares / totals**2  # the share of pairs that are one voice twice
        within = (1 - np.square(means[scored]).sum(1)) / (1 - with_itself)
        between = np.clip(1 - nearest(means[scored], means, scored)[1], 1e-6, 1)
        scores[scored] = np.clip(100 * (1 - within / between), 0, 100)
    return scores


def median_pitches(parts: Parts, speaker: Labels, count: int) -> Numbers:
    """The median over each speaker's voices, by their seconds."""
    pitches = np.full(count, np.nan)
    measured = np.flatnonzero((speaker >= 0) & np.isfinite(parts.f0_hz))
    measured = measured[np.argsort(parts.f0_hz[measured])]
    for rows in members(speaker[measured]):
        own = measured[rows]
        seconds = np.cumsum(parts.seconds[own])
        pitches[speaker[own[0]]] = parts.f0_hz[own[np.searchsorted(seconds, seconds[-1] / 2)]]
    return pitches


def gender_by_pitch(f0_hz: float, settings: SpeakerSettings) -> str | None:
    if f0_hz < settings.male_below_hz:
        return "male"
    return "female" if f0_hz > settings.female_above_hz else None
