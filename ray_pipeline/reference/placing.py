"""Find where each clip of a recording lies in its reference text.

Clips are first placed by the word pairs that they share with the text, wherever those are, so
the text may skip, reorder and run on. A place counts only within a run of neighbours that follow
on from each other. The clips left over are then sought, letter by letter, between those.
"""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

Keys: TypeAlias = Sequence[str]
Readings: TypeAlias = Sequence[Keys]  # of one clip

_MAX_OCCURRENCES = 40  # a pair of words that is commoner says nothing of the place
_MIN_PAIRS = 2
_MAX_SKIP_WORDS = 80  # of the text, within a clip or between neighbours
_MAX_SKIP_CLIPS = 6
_RUN_PAIRS = 16  # shared pairs that chance and stock phrases do not explain
_FOLLOWS_ON_BONUS = 1.5
_MIN_LETTER_MATCH = 70
_SLACK_WORDS = 2  # the readers may have lost or joined words at a clip's edge


@dataclass(frozen=True)
class Index:
    keys: Keys
    pairs: dict[tuple[str, str], list[int]]


class _Match(NamedTuple):
    """Consecutive word pairs that a clip and the text share."""

    at: int  # in the text
    word: int  # in the clip
    pairs: int
    words_after: int  # in the clip


class _Place(NamedTuple):
    """The matched stretch of the text, and how many of the clip's words lie outside it."""

    start: int
    end: int
    pairs: int = 0
    words_before: int = 0
    words_after: int = 0


def index_of(keys: Keys) -> Index:
    pairs = defaultdict(list)
    for at, pair in enumerate(itertools.pairwise(keys)):
        pairs[pair].append(at)
    return Index(keys, {pair: at for pair, at in pairs.items() if len(at) <= _MAX_OCCURRENCES})


def place_clips(clips: Sequence[Readings], index: Index) -> list[range | None]:
    """For clips in order of time, the words of the text that each may say; None if none."""
    places: list[_Place | None] = []
    cursor = 0
    for readings in clips:
        place = _by_pairs(readings, index, cursor)
        places.append(place)
        cursor = place.end if place and place.pairs > _MIN_PAIRS else cursor
    places = _within_runs(places, clips)
    _fill_gaps(places, clips, index.keys)
    return [
        place and _extent(place, readings, index.keys)
        for place, readings in zip(places, clips, strict=True)
    ]


def _extent(place: _Place, readings: Readings, keys: Keys) -> range:
    """Widen a place to every word that either reader may have heard."""
    extents = [_nearest_extent(place, letters, keys) for letters in set(map("".join, readings))]
    return range(min(start for start, _ in extents), max(end for _, end in extents))


def _nearest_extent(place: _Place, heard: str, keys: Keys) -> tuple[int, int]:
    def distance(start: int, end: int) -> int:
        return Levenshtein.distance("".join(keys[start:end]), heard)

    # Widest first, which therefore wins a tie.
    starts = range(max(0, place.start - place.words_before - _SLACK_WORDS), place.start + 1)
    ends = range(min(len(keys), place.end + place.words_after + _SLACK_WORDS), place.end - 1, -1)
    start = min(starts, key=lambda start: distance(start, place.end + place.words_after))
    return start, min(ends, key=lambda end: distance(start, end))


def _matches(readings: Readings, index: Index) -> list[_Match]:
    found: set[_Match] = set()
    for keys in readings:
        open_at: dict[int, _Match] = {}  # by where in the text it would go on
        for word, pair in enumerate(itertools.pairwise(keys)):
            going_on, words_after = {}, len(keys) - word - 2
            for at in index.pairs.get(pair, ()):
                so_far = open_at.pop(at, None) or _Match(at, word, 0, 0)
                going_on[at + 1] = _Match(so_far.at, so_far.word, so_far.pairs + 1, words_after)
            found.update(open_at.values())
            open_at = going_on
        found.update(open_at.values())
    return sorted(found)


def _by_pairs(readings: Readings, index: Index, cursor: int) -> _Place | None:
    """The best chain of matches that are in the same order in the clip and in the text."""
    matches = _matches(readings, index)
    chains: list[tuple[float, int, _Match]] = []  # score, pairs and first link, by last link
    for position, match in enumerate(matches):
        follows_on = -_SLACK_WORDS <= match.at - cursor <= _MAX_SKIP_WORDS
        best = (match.pairs + _FOLLOWS_ON_BONUS * follows_on, match.pairs, match)
        for earlier in range(position - 1, -1, -1):
            link = matches[earlier]
            ahead = match.at - link.at
            if ahead - link.pairs > _MAX_SKIP_WORDS:
                break
            later = match.word - link.word
            added = min(match.pairs, min(ahead, later) + match.pairs - link.pairs)
            if added > 0 and later >= 0:
                drift = abs(ahead - later)
                score, pairs, first = chains[earlier]
                best = max(best, (score + added - min(drift / 4, 2.5), pairs + added, first))
        chains.append(best)
    if not chains:
        return None
    best_at = max(range(len(chains)), key=lambda n: (chains[n][0], -abs(matches[n].at - cursor)))
    (_, pairs, first), last = chains[best_at], matches[best_at]
    if pairs < min(_MIN_PAIRS, max(map(len, readings)) - 1):
        return None
    return _Place(first.at, last.at + last.pairs + 1, pairs, first.word, last.words_after)


def _within_runs(places: list[_Place | None], clips: Sequence[Readings]) -> list[_Place | None]:
    """Forget the places whose run of neighbours shares too little with the text."""
    run_of: dict[int, int] = {}
    pairs: dict[int, int] = defaultdict(int)
    spoken_pairs = [max(1, max(map(len, readings), default=0) - 1) for readings in clips]
    for clip, place in enumerate(places):
        if place is None or 4 * place.pairs < spoken_pairs[clip]:
            continue
        run_of[clip] = clip
        for earlier in range(clip - 1, max(-1, clip - 1 - _MAX_SKIP_CLIPS), -1):
            before = places[earlier] if earlier in run_of else None
            if before and -2 * _SLACK_WORDS <= place.start - before.end <= _MAX_SKIP_WORDS:
                run_of[clip] = run_of[earlier]
                break
        pairs[run_of[clip]] += place.pairs
    enough = min(_RUN_PAIRS, sum(spoken_pairs) / 3)  # a short recording has no more to show
    return [
        place if clip in run_of and pairs[run_of[clip]] >= enough else None
        for clip, place in enumerate(places)
    ]


def _fill_gaps(places: list[_Place | None], clips: Sequence[Readings], keys: Keys) -> None:
    """Seek each unplaced clip after its placed neighbour, and then before the following one."""
    placed = [clip for clip, place in enumerate(places) if place]
    for before, after in itertools.pairwise([-1, *placed, len(clips)] if placed else []):
        left = places[before] if before >= 0 else None
        right = places[after] if after < len(clips) else None
        start, end = left.end if left else 0, right.start if right else len(keys)
        if end < start - 2 * _SLACK_WORDS:  # the text goes back here, so neither bounds the other
            ceiling, floor = len(keys), 0
        else:
            ceiling, floor = end, start
        for clip in range(before + 1, after) if left else ():
            if clip - before > _MAX_SKIP_CLIPS:
                break
            reach = _reach(clips[clip])
            if found := _by_letters(clips[clip], keys, start, min(ceiling, start + reach)):
                places[clip], start, before = found, found.end, clip
        floor = start if floor else 0
        for clip in range(after - 1, before, -1) if right else ():
            if after - clip > _MAX_SKIP_CLIPS:
                break
            reach = _reach(clips[clip])
            if found := _by_letters(clips[clip], keys, max(floor, end - reach), end):
                places[clip], end, after = found, found.start, clip


def _reach(readings: Readings) -> int:
    """The fewer its words, the likelier a clip is to match by chance, so the less far it looks."""
    length = max(map(len, readings), default=0)
    return length + min(_MAX_SKIP_WORDS, 8 * length)


def _by_letters(readings: Readings, keys: Keys, start: int, end: int) -> _Place | None:
    if end <= start:
        return None
    words = keys[start:end]
    text = " ".join(words)
    found = [
        fuzz.partial_ratio_alignment(" ".join(reading), text, score_cutoff=_MIN_LETTER_MATCH)
        for reading in readings
    ]
    best = max(filter(None, found), key=lambda match: match.score, default=None)
    if best is None:
        return None
    ends = list(itertools.accumulate(len(word) + 1 for word in words))
    first, last = bisect.bisect(ends, best.dest_start + 1), bisect.bisect(ends, best.dest_end - 2)
    return _Place(start + first, start + last + 1)
