"""Share clips among train, validation and test.

In order of priority: no transcript is in two splits; what was published stays where it is; the
shares are met; few speakers are in more than one split.
"""

from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from ray_pipeline.corpus.settings import SplitSettings
from ray_pipeline.corpus.verdicts import NONE, Codes, Floats, Hashes, Indices, Mask, sums

TRAIN, VALIDATION, TEST = range(3)  # schema.SPLITS; where two are claimed, the higher wins

# Of the whole duration. Each held-out split may miss its share by this much to keep speakers
# whole, which leaves train within two points.
_TOLERANCE = 0.009
_SPREAD = np.uint64(0x9E3779B97F4A7C15)

_Bounds: TypeAlias = tuple[float, float, float]  # the least, the wanted and the most seconds to add


@dataclass(frozen=True)
class Published:
    """Every transcript and clip that was ever published, with its split."""

    text_hash: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    id_hash: Hashes = field(default_factory=lambda: np.empty(0, np.uint64))
    split: Codes = field(default_factory=lambda: np.empty(0, np.int8))

    def of_texts(self, text_hash: Hashes) -> Codes:
        return _highest(self.text_hash, self.split, text_hash)

    def of_clips(self, id_hash: Hashes) -> Codes:
        return _highest(self.id_hash, self.split, id_hash)

    def extended(self, text_hash: Hashes, id_hash: Hashes, split: Codes) -> "Published":
        new = (self.of_clips(id_hash) != split) | (self.of_texts(text_hash) != split)
        return Published(
            np.concatenate([self.text_hash, text_hash[new]]),
            np.concatenate([self.id_hash, id_hash[new]]),
            np.concatenate([self.split, split[new]]),
        )


@dataclass(frozen=True)
class Candidates:
    """The clips to split, an entry each."""

    text_hash: Hashes
    id_hash: Hashes
    seconds: Floats
    party: Indices  # the speaker, or the recording where the speaker is unknown
    declared: Codes
    excluded: Mask  # its transcript is in another corpus's test set


@dataclass(frozen=True)
class _Texts:
    """Distinct transcripts, which are what is really assigned."""

    seconds: Floats
    said: Indices  # how many times
    party: Indices  # one who says it
    shared: Mask  # others say it too
    circle: Indices  # parties that are linked by shared transcripts have the same circle
    draw: Hashes  # a seeded random order


def assign_splits(clips: Candidates, published: Published, settings: SplitSettings) -> Codes:
    """Each clip's split, or NONE for one that would leak into a held-out set."""
    hashes, text = np.unique(clips.text_hash, return_inverse=True)
    # A relabelled clip stays where its audio was, and takes its new transcript along.
    own = np.where(clips.declared == NONE, published.of_clips(clips.id_hash), clips.declared)
    split = np.maximum(published.of_texts(hashes), _group_max(text, clips.declared, len(hashes)))
    split = np.where(split == NONE, _group_max(text, own, len(hashes)), split)

    declared = {held for held in (VALIDATION, TEST) if (clips.declared == held).any()}
    fits = (own == NONE) | (own == split[text])
    fits &= ~clips.excluded | (split[text] == TEST)
    fits &= ~np.isin(split[text], list(declared)) | (own != NONE)  # a declared set stays as given

    party = np.unique(clips.party, return_inverse=True)[1]
    _hold_out(split, text[fits], party[fits], clips.seconds[fits], hashes, declared, settings)
    split[split == NONE] = TRAIN
    assigned = np.where(fits, split[text], NONE).astype(np.int8)
    if settings.keep_declared:
        as_given = (clips.declared != NONE) & ~clips.excluded
        assigned[as_given] = clips.declared[as_given]
    return assigned


def targets_s(total_s: float, settings: SplitSettings) -> dict[int, tuple[float, float]]:
    """For each held-out split, the seconds it should have, and the most it may have."""
    wishes = {
        TEST: (settings.test, settings.max_test_hours),
        VALIDATION: (settings.validation, settings.max_validation_hours),
    }
    return {
        held: (min(share * total_s, cap_s), cap_s)
        for held, (share, hours) in wishes.items()
        for cap_s in [np.inf if hours is None else hours * 3600]
    }


def _hold_out(
    split: Codes,
    text: Indices,
    party: Indices,
    seconds: Floats,
    hashes: Hashes,
    declared: set[int],
    settings: SplitSettings,
) -> None:
    """Give unassigned transcripts to test and validation, in `split`, until each has its share."""
    if not (split[text] == NONE).any():
        return
    texts = _describe(text, party, seconds, hashes, settings)
    present = texts.said > 0
    repeated = texts.said >= settings.repeats
    total_s = float(seconds.sum())
    targets = targets_s(total_s, settings)
    if not (present & (split == TRAIN)).any():  # train must not be left with nothing
        free = np.flatnonzero(present & (split == NONE))
        if len(free) < 100:
            split[free[np.lexsort((texts.seconds[free], texts.said[free]))[-1]]] = TRAIN

    for held, (target_s, cap_s) in targets.items():
        if held in declared or not target_s:
            continue
        slack_s = min(_TOLERANCE * total_s, 0.1 * target_s)
        # Seconds that each party has, or will have, in this split and in the others.
        place = np.where((split == NONE) & repeated, TRAIN, split)[text]
        here = sums(party, seconds * (place == held))
        elsewhere = sums(party, seconds * ((place != held) & (place != NONE)))
        missing_s = target_s - texts.seconds[split == held].sum()
        bounds = (
            missing_s - slack_s,
            missing_s,
            min(missing_s + slack_s, missing_s + cap_s - target_s),
        )
        free = present & (split == NONE)
        divided = np.bincount(party, place > TRAIN) > 0
        chosen = _whole_speakers(texts, free & ~repeated, here, elsewhere, bounds)
        chosen = _topped_up(chosen, texts, free, repeated, divided, bounds)
        if held == TEST and chosen.sum() > 1 and not (free & ~chosen).any():
            chosen[chosen.argmax()] = False  # or a tiny corpus has nothing left for validation
        split[chosen] = held
        free = np.flatnonzero(present & (split == NONE))
        if len(free) and not (present & (split == held)).any():
            split[free[np.lexsort((texts.seconds[free], repeated[free]))[0]]] = held


def _whole_speakers(
    texts: _Texts, rare: Mask, here: Floats, elsewhere: Floats, bounds: _Bounds
) -> Mask:
    """The transcripts of as many speakers as fit. `here` and `elsewhere` are seconds by party."""
    least_s, wanted_s, most_s = bounds
    chosen = np.zeros(len(rare), bool)
    # Whole circles of speakers first, then whole speakers, without what others say too.
    for unit_of_party, usable in (
        (texts.circle, rare),
        (np.arange(len(here)), rare & ~texts.shared),
    ):
        rows = np.flatnonzero(usable & ~chosen)
        unit = unit_of_party[texts.party[rows]]
        unit_s = sums(unit, texts.seconds[rows], len(here))
        inside = sums(unit_of_party, here, len(here))
        outside = sums(unit_of_party, elsewhere, len(here))
        draw = np.zeros(len(here), np.uint64)
        np.maximum.at(draw, unit, texts.draw[rows])
        # A speaker who is mostly elsewhere already would be a new overlap.
        open_units = np.flatnonzero((unit_s > 0) & ((outside < unit_s / 4) | (inside > 0)))
        tier = (2 * (outside > 0) + (inside == 0))[open_units]
        taken_s = texts.seconds[chosen].sum()
        orders = [  # a random sample of speakers if one fits, else the largest that do
            open_units[np.lexsort((key[open_units], tier))] for key in (draw * _SPREAD, -unit_s)
        ]
        fits = [_first_fit(o, unit_s, wanted_s - taken_s, most_s - taken_s) for o in orders]
        units = max(fits, key=lambda fit: min(unit_s[fit].sum(), least_s - taken_s))
        chosen[rows[np.isin(unit, units)]] = True
        if texts.seconds[chosen].sum() >= least_s:
            break
    return chosen


def _topped_up(
    chosen: Mask, texts: _Texts, free: Mask, repeated: Mask, divided: Mask, bounds: _Bounds
) -> Mask:
    """The rest comes from as few speakers as possible: those already divided, then the largest."""
    least_s, wanted_s, most_s = bounds
    if texts.seconds[chosen].sum() >= least_s:
        return chosen
    rows = np.flatnonzero(free & ~chosen)
    owner = texts.party[rows]
    free_s = sums(owner, texts.seconds[rows], len(divided))
    often = np.where(repeated[rows], texts.said[rows], 0)
    keys = (texts.draw[rows], owner, -free_s[owner], ~divided[owner])
    order = rows[np.lexsort((*keys, texts.shared[rows], often))]
    for usable, goal_s in ((~repeated, wanted_s), (free, least_s)):
        taken_s = texts.seconds[chosen].sum()
        if taken_s < least_s:
            left = order[usable[order] & ~chosen[order]]
            chosen[_first_fit(left, texts.seconds, goal_s - taken_s, most_s - taken_s)] = True
    return chosen


def _first_fit(order: Indices, seconds: Floats, wanted_s: float, most_s: float) -> Indices:
    """Items in order, passing over those that do not fit, until they come to `wanted_s`."""
    taken = [order[:0]]
    while wanted_s > 0 and len(order := order[seconds[order] <= most_s]):
        running = np.cumsum(seconds[order])
        count = min(
            np.searchsorted(running, wanted_s) + 1, np.searchsorted(running, most_s, "right")
        )
        taken.append(order[:count])
        order = order[count:]
        wanted_s, most_s = wanted_s - running[count - 1], most_s - running[count - 1]
    return np.concatenate(taken)


def _describe(
    text: Indices, party: Indices, seconds: Floats, hashes: Hashes, settings: SplitSettings
) -> _Texts:
    said = np.bincount(text, minlength=len(hashes))
    owner = np.zeros(len(hashes), np.int64)
    np.maximum.at(owner, text, party)
    others = party != owner[text]
    shared = np.bincount(text[others], minlength=len(hashes)) > 0
    links = others & (said[text] < settings.repeats)
    circle = _components(party[links], owner[text[links]], int(party.max()) + 1)
    draw = (hashes ^ (np.array([settings.seed], np.uint64) * _SPREAD)) * _SPREAD
    return _Texts(sums(text, seconds, len(hashes)), said, owner, shared, circle, draw)


def _components(first: Indices, second: Indices, count: int) -> Indices:
    if not len(first):  # spares most small corpora the import
        return np.arange(count)
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(count, count))
    return np.asarray(csgraph.connected_components(graph, directed=False)[1], np.int64)


def _group_max(group: Indices, codes: Codes, count: int) -> Codes:
    highest = np.full(count, NONE, np.int8)
    np.maximum.at(highest, group, codes)
    return highest


def _highest(keys: Hashes, splits: Codes, wanted: Hashes) -> Codes:
    if not len(keys):
        return np.full(len(wanted), NONE, np.int8)
    distinct, index = np.unique(np.concatenate([keys, wanted]), return_inverse=True)
    return _group_max(index[: len(keys)], splits, len(distinct))[index[len(keys) :]]
