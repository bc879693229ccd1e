"""A clip's label and its verdict, from one or two readings."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from ray_pipeline.asr.loops import has_loop
from ray_pipeline.clips.agreement import agreement
from ray_pipeline.clips.invented import is_subtitle_habit
from ray_pipeline.clips.language import is_other_language
from ray_pipeline.records import Clip, LabelOrigin, Reason, Span, Word
from ray_pipeline.text.align import align_words
from ray_pipeline.text.normalize import normalize
from ray_pipeline.text.variants import prefer_spoken_numbers

_COMMA_BELOW = str.maketrans("şţŞŢ", "șțȘȚ")


def labelled(clip: Clip, origin: LabelOrigin, language: str) -> Clip:
    """Fill in the label, with `origin`'s wording where there is a second reading."""
    first, second = clip.first_reading or "", clip.second_reading
    if second is None or (not second.strip() and origin is LabelOrigin.VALIDATOR):
        origin = LabelOrigin.TRANSCRIBER
    text, other = (first, second) if origin is LabelOrigin.TRANSCRIBER else (second or "", first)
    if other and origin is not LabelOrigin.SOURCE:
        text = prefer_spoken_numbers(text, other, language)
    if language == "ro":
        text = text.translate(_COMMA_BELOW)
    clip = replace(
        clip,
        text=text,
        text_normalized=normalize(text, language),
        label_origin=origin,
        words=retimed(text.split(), clip.words, Span(clip.start, clip.end)),
    )
    if second is not None:
        agreed = agreement(first, second, language)
        clip = replace(clip, agreement=agreed.ratio, unmatched_words=agreed.unmatched_words)
    return replace(clip, reason=clip.reason or _verdict(clip, language))


def _verdict(clip: Clip, language: str) -> Reason | None:
    if not clip.text_normalized:
        return Reason.NO_TEXT
    if clip.label_origin is LabelOrigin.SOURCE:
        return None
    if has_loop(clip.text) or is_subtitle_habit(clip.text_normalized):
        return Reason.INVENTED_TEXT
    return Reason.OTHER_LANGUAGE if is_other_language(clip.text, language) else None


def retimed(texts: Sequence[str], timed: Sequence[Word], span: Span) -> tuple[Word, ...]:
    """Give new wording the times of the words it replaces. Added words share their neighbour's."""
    if not timed:
        return ()
    pairs = align_words([word.text.casefold() for word in timed], [t.casefold() for t in texts])
    owners, owner = [], 0
    for old, new in pairs:
        owner = owner if old is None else old
        if new is not None:
            owners.append(owner)
    words: list[Word] = []
    for owner, sharing in groupby(zip(owners, texts, strict=True), key=lambda pair: pair[0]):
        own = [text for _, text in sharing]
        start, step = timed[owner].start, (timed[owner].end - timed[owner].start) / len(own)
        words += [
            Word(text, start + i * step, min(start + (i + 1) * step, span.end))
            for i, text in enumerate(own)
        ]
    return tuple(words)
