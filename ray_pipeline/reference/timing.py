"""Times for the words of a label that a reference reworded."""

from collections.abc import Sequence

from ray_pipeline.clips.labels import retimed
from ray_pipeline.records import Span, Word


def retime(words: Sequence[Word], text: str) -> tuple[Word, ...]:
    """The words of `text`, at the times of the machine's words that they replace."""
    return retimed(text.split(), words, Span(words[0].start, words[-1].end)) if words else ()
