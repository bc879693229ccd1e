"""Labelled audio as pieces of one clip each."""

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeAlias

from ray_pipeline.asr.protocol import Reader, Utterance
from ray_pipeline.audio.media import MediaError
from ray_pipeline.audio.pieces import cut_pieces
from ray_pipeline.audio.quality import finish_clip
from ray_pipeline.audio.settings import AudioSettings
from ray_pipeline.audio.timeline import Block, Timeline
from ray_pipeline.clips.labels import labelled
from ray_pipeline.records import Clip, Ending, LabelOrigin, Piece, Reason, Recording, Span
from ray_pipeline.sources.labelled.matching import with_place
from ray_pipeline.sources.labelled.parquet import open_audio
from ray_pipeline.sources.labelled.rows import TO_THE_END

Decoded: TypeAlias = tuple[Piece | None, Ending]

_SLACK_S = 0.25  # tables round their times, and encoders pad


def decode_rows(rows: Sequence[Recording], settings: AudioSettings) -> Iterator[Decoded]:
    """A result per row. Segments of one file, if in order of time, share one pass over it."""
    for _, same in itertools.groupby(rows, key=lambda row: (row.sha256, row.chapter is None)):
        of_file = list(same)
        with open_audio(of_file[0]) as file:
            timeline = Timeline(file)
            blocks, held = timeline.blocks(), deque[Block]()
            for row in of_file:
                try:
                    own = _segment(blocks, held, row.chapter) if row.chapter else blocks
                    yield _decoded(row, own, timeline, settings)
                except MediaError as error:
                    yield _rejected(row, error.reason, error.detail)


def read_again(pieces: Sequence[Piece], reader: Reader) -> list[Piece]:
    """Each clip with the reader's text as its first reading; the label is the second."""
    readings = reader.read([Utterance(piece.samples()) for piece in pieces], timed=False)
    return [
        replace(piece, clips=(replace(piece.clips[0], first_reading=reading.text),))
        for piece, reading in zip(pieces, readings, strict=True)
    ]


def finished(piece: Piece, language: str) -> Piece:
    """The piece as it is committed: labelled, measured and encoded."""
    clip = labelled(piece.clips[0], LabelOrigin.SOURCE, language)
    if clip.first_reading is None:  # nobody read it, so nothing was compared
        clip = replace(clip, second_reading=None, agreement=None, unmatched_words=None)
    return replace(piece, clips=(finish_clip(piece, clip, 0.0),), sound=None)


def _segment(blocks: Iterator[Block], held: deque[Block], span: Span) -> Iterator[Block]:
    """`held` keeps what later segments, which start no earlier, may need."""
    while held and held[0].end <= span.start:
        held.popleft()
    yield from (part for block in held if (part := block.within(span)).samples.size)
    while not (held and held[-1].end >= span.end) and (block := next(blocks, None)):
        if block.end > span.start:
            held.append(block)
            if (part := block.within(span)).samples.size:
                yield part


def _decoded(
    row: Recording, blocks: Iterable[Block], timeline: Timeline, settings: AudioSettings
) -> Decoded:
    pieces = list(itertools.islice(cut_pieces(blocks, settings), 2))
    if not pieces:
        return _rejected(row, Reason.MISSING, "the file has no audio at that time")
    piece, span = pieces[0], row.chapter
    if len(pieces) > 1 and (row.duration or 0) > settings.piece_max_s:
        return _rejected(row, Reason.TOO_LONG, "too long for one label; use `vorba build`")
    # A label that describes audio which is not there would teach a model to invent.
    if span and span.end != TO_THE_END and piece.duration < span.duration - _SLACK_S:
        held = f"{piece.start:.2f} to {piece.end:.2f} s"
        return _rejected(row, Reason.UNREADABLE, f"the segment is broken or cut short: {held}")
    if len(pieces) > 1 or (not span and timeline.is_truncated):
        return _rejected(row, Reason.UNREADABLE, "; ".join(timeline.warnings) or "it is broken")
    clip = Clip(piece.start, piece.end, row.text or "", second_reading=row.text)
    piece = replace(piece, recording_id=row.id, given_text=row.text, clips=(clip,))
    return piece, Ending(row.id, 1, piece.duration, () if span else timeline.warnings)


def _rejected(row: Recording, reason: Reason, detail: str) -> Decoded:
    return None, Ending(row.id, 0, row.duration or 0.0, (), reason, with_place(row, detail))
