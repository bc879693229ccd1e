"""From timed tokens to whole words."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from ray_pipeline.records import Seconds, Word

if TYPE_CHECKING:
    from tokenizers import Tokenizer


def token_texts(tokenizer: "Tokenizer", tokens: Sequence[int]) -> list[str]:
    """The text that each token adds. A character split over tokens comes with the last of them."""
    from tokenizers.decoders import DecodeStream

    stream = DecodeStream(skip_special_tokens=True)
    return [stream.step(tokenizer, token) or "" for token in tokens]


def whole_words(fragments: Iterable[tuple[str, Seconds, Seconds]]) -> tuple[Word, ...]:
    """Join (text, start, end) fragments such as " S" "-" "a" and " 3" "," "5" at their spaces.

    A mark's time is the pause after it, so it does not lengthen its word.
    """
    words: list[Word] = []
    text, opened, closed = "", None, 0.0
    for fragment, start, end in fragments:
        if fragment[:1].isspace():
            if text and opened is not None:
                words.append(Word(text, opened, closed))
            text, opened = "", None
        if opened is None:
            opened, closed = start, end
        elif any(map(str.isalnum, fragment)):
            closed = end
        text += fragment.strip()
    if text and opened is not None:
        words.append(Word(text, opened, closed))
    return tuple(words)
