"""A clip's label and its verdict, from one or two readings."""

import re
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
_WORD = re.compile(r"\w+")


def labelled(
    clip: Clip, origin: LabelOrigin, language: str, *, restore_letters: bool = False
) -> Clip:
    """Fill in the label, with `origin`'s wording where there is a second reading."""
    first, second = clip.first_reading or "", clip.second_reading
    if second is None or (not second.strip() and origin is LabelOrigin.VALIDATOR):
        origin = LabelOrigin.TRANSCRIBER
    text, other = (first, second) if origin is LabelOrigin.TRANSCRIBER else (second or "", first)
    may_edit = bool(other) and origin is not LabelOrigin.SOURCE
    if language == "ro":
        text = text.translate(_COMMA_BELOW)
        text = _with_lost_letters(text, other or "") if may_edit and restore_letters else text
    agreed = None if other is None else agreement(text, other, language)
    if may_edit:
        text = prefer_spoken_numbers(text, other or "", language)
    clip = replace(
        clip,
        text=text,
        text_normalized=normalize(text, language),
        label_origin=origin,
        words=retimed(text.split(), clip.words, Span(clip.start, clip.end)),
    )
    if agreed:
        clip = replace(clip, agreement=agreed.ratio, unmatched_words=agreed.unmatched_words)
    return replace(clip, reason=clip.reason or _verdict(clip, language))


def _with_lost_letters(text: str, other: str) -> str:
    """Parakeet sometimes leaves out ș and ț ("poziia"). Take them from the other reading."""
    words, others = _WORD.findall(text), _WORD.findall(other.translate(_COMMA_BELOW).lower())
    for own, theirs in align_words([word.lower() for word in words], others):
        if own is not None and theirs is not None:
            word, fuller = words[own], others[theirs]
            pattern = "[șț]*".join(["", *map(re.escape, word.lower()), ""])
            if len(fuller) > len(word) and re.fullmatch(pattern, fuller):
                words[own] = fuller.capitalize() if word[0].isupper() else fuller
    mended = iter(words)
    return _WORD.sub(lambda _: next(mended), text)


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
