"""From a piece's timed words to its clips."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import TypeAlias

from ray_pipeline.clips.edges import QUIET_DB, Envelope, edge_db
from ray_pipeline.clips.gaps import Gap, gaps_of, mark_after
from ray_pipeline.clips.settings import ClipSettings
from ray_pipeline.records import Clip, Piece, Reason, Seconds, Span, Word
from ray_pipeline.text.sentences import sentence_ends

LEAST_USABLE_SHARE = 0.3  # of sentences; under it, a piece is cut at pauses instead
PHRASE_PAUSE_S = 0.4  # where to cut when there are no sentences
_EDGES_S = 0.8  # the most that the search for quiet edges adds, beyond the margins

Run: TypeAlias = tuple[int, int]  # the words from one gap to another


def cut(piece: Piece, settings: ClipSettings, language: str) -> Piece:
    """The piece with its clips, in order and never overlapping."""
    envelope = Envelope(piece)
    if settings.cut == "whole" or piece.given_text is not None:
        clips = [_whole(piece)] if piece.speech or piece.given_text else []
    else:
        gaps = gaps_of(piece, envelope) if piece.words else []
        runs = _runs(piece.words, gaps, settings, language) if gaps else []
        clips = [_clip(piece, run, gaps, envelope, settings.margin_s) for run in runs]
        clips = sorted(clips + _foreign_clips(piece, clips), key=lambda clip: clip.start)
    measured = [
        replace(clip, edge_db=edge_db(piece.samples(clip.start, clip.end))) for clip in clips
    ]
    return replace(piece, clips=tuple(measured))


def _runs(
    words: Sequence[Word], gaps: Sequence[Gap], settings: ClipSettings, language: str
) -> list[Run]:
    longest = max(settings.max_s - 2 * settings.margin_s - _EDGES_S, settings.max_s / 2)
    fixed = {0, len(words)} | {
        index
        for index, gap in enumerate(gaps)
        if gap.is_barrier or gap.pause_s >= settings.max_pause_s
    }
    ends = sentence_ends([word.text for word in words], language)
    if settings.cut == "sentences" and _are_usable(ends, gaps, settings):
        # Sentences that run into each other stay together: a cut there would clip both.
        wanted = {index for index in ends if gaps[index].is_quiet}
    elif settings.cut == "sentences":
        wanted = {index for index, gap in enumerate(gaps) if gap.pause_s >= PHRASE_PAUSE_S}
    else:
        wanted = set()
    runs = [
        shorter
        for run in pairwise(sorted(fixed | wanted))
        for shorter in _shortened(run, words, gaps, longest)
    ]
    return _joined(runs, gaps, fixed, settings.min_s - 2 * settings.margin_s, longest)


def _length(run: Run, gaps: Sequence[Gap]) -> Seconds:
    return gaps[run[1]].speech_ends - gaps[run[0]].speech_starts


def _are_usable(ends: Sequence[int], gaps: Sequence[Gap], settings: ClipSettings) -> bool:
    lengths = [_length(run, gaps) for run in pairwise(sorted({0, *ends, len(gaps) - 1}))]
    usable = sum(length <= settings.max_s for length in lengths[: len(ends)])
    return usable >= LEAST_USABLE_SHARE * len(lengths)


def _shortened(
    run: Run, words: Sequence[Word], gaps: Sequence[Gap], longest: Seconds
) -> Iterator[Run]:
    first, last = run
    while last - first > 1 and _length((first, last), gaps) > longest:

        def merit(index: int, first: int = first) -> float:
            gap = gaps[index]
            shorter_side = min(_length((first, index), gaps), _length((index, last), gaps))
            return (
                2 * min(gap.depth_db / QUIET_DB, 1.5)
                + 2 * min(gap.pause_s, 0.6)
                + 0.5 * (mark_after(words[index - 1]) in ".?!…,;:")
                + 2 * min(shorter_side / 2, 1)
                + 0.5 * shorter_side / longest
            )

        fitting = (i for i in range(first + 1, last) if _length((first, i), gaps) <= longest)
        best = max(fitting, key=merit, default=first + 1)
        yield first, best
        first = best
    yield first, last


def _joined(
    runs: Sequence[Run], gaps: Sequence[Gap], fixed: set[int], shortest: Seconds, longest: Seconds
) -> list[Run]:
    joined: list[Run] = []
    for run in runs:
        if (
            run[0] not in fixed
            and min(_length(run, gaps), _length(joined[-1], gaps)) < shortest
            and _length((joined[-1][0], run[1]), gaps) <= longest
        ):
            joined[-1] = (joined[-1][0], run[1])
        else:
            joined.append(run)
    return joined


def _clip(
    piece: Piece, run: Run, gaps: Sequence[Gap], envelope: Envelope, margin_s: Seconds
) -> Clip:
    before, after = gaps[run[0]], gaps[run[1]]
    start = envelope.start_before(before.speech_starts, margin_s, before.earliest_start)
    end = max(start, envelope.end_after(after.speech_ends, margin_s, after.latest_end))
    return _with_words(Span(start, end), piece.words[run[0] : run[1]])


def _whole(piece: Piece) -> Clip:
    clip = _with_words(Span(piece.start, piece.end), piece.words)
    return replace(clip, reason=Reason.OTHER_LANGUAGE) if piece.foreign else clip


def _with_words(span: Span, words: Sequence[Word]) -> Clip:
    def inside(time: Seconds) -> Seconds:
        return min(max(time, span.start), span.end)

    text = " ".join(word.text for word in words)
    timed = tuple(Word(word.text, inside(word.start), inside(word.end)) for word in words)
    return Clip(span.start, span.end, text, timed, first_reading=text)


def _foreign_clips(piece: Piece, clips: Sequence[Clip]) -> list[Clip]:
    """Rejected clips, so that the funnel shows how much speech was in another language."""
    foreign = []
    for span in piece.foreign:
        middle = (span.start + span.end) / 2
        start = max([span.start, *(clip.end for clip in clips if clip.start <= middle)])
        end = min([span.end, *(clip.start for clip in clips if clip.start > middle)])
        if start < end:
            foreign.append(Clip(start, end, "", reason=Reason.OTHER_LANGUAGE))
    return foreign
