"""Readers that are not models, for injecting faults and simulating scale.

Name one as a recipe's model: `python:benchmarks.stand_ins:Deterministic`.
"""

import hashlib
import os
import signal
import time
from collections.abc import Sequence

import numpy as np

from ray_pipeline.asr.protocol import Reading, Utterance
from ray_pipeline.records import SAMPLE_RATE, Span, Word

WORD_S = 0.4
_VOCABULARY = """
    astăzi mâine guvernul țara oamenii școala orașul pădurea votează lucrează citește merge
    pentru despre foarte împreună această legea județul sănătate educație dreptate acasă
    niciodată întotdeauna frumoasă românească împotriva bugetului comisiei copiilor nostru
"""
_WORDS = _VOCABULARY.split()


class Deterministic:
    """Makes a sentence of each span of speech from that span's samples alone.

    Given a draft it repeats it, so as a validator it always agrees. It waits
    VORBA_STAND_IN_WAIT seconds per second of audio, as a busy device would.
    """

    def read(self, utterances: Sequence[Utterance], *, timed: bool) -> list[Reading]:
        audio_s = sum(utterance.duration for utterance in utterances)
        time.sleep(audio_s * float(os.environ.get("VORBA_STAND_IN_WAIT", 0)))
        return [self._reading(utterance) for utterance in utterances]

    def _reading(self, utterance: Utterance) -> Reading:
        if utterance.draft is not None:
            return Reading(utterance.draft)
        speech = (Span(0, utterance.duration),) if utterance.speech is None else utterance.speech
        words = [word for span in speech for word in _sentence(utterance, span)]
        return Reading(" ".join(word.text for word in words), tuple(words))


class Fragile(Deterministic):
    """Fails on an utterance of one of the lengths below, as a model does on a poison input."""

    CRASHES_AT_S, RAISES_AT_S, HANGS_AT_S = 7.0, 8.0, 9.0

    def read(self, utterances: Sequence[Utterance], *, timed: bool) -> list[Reading]:
        for utterance in utterances:
            if np.isclose(utterance.duration, self.CRASHES_AT_S):
                os.kill(os.getpid(), signal.SIGKILL)
            if np.isclose(utterance.duration, self.RAISES_AT_S):
                raise ValueError("an injected fault")
            if np.isclose(utterance.duration, self.HANGS_AT_S):
                time.sleep(3600)
        return super().read(utterances, timed=timed)


class Broken:
    """Loads, and then fails on every input."""

    def read(self, utterances: Sequence[Utterance], *, timed: bool) -> list[Reading]:
        raise ValueError("an injected fault")


def _sentence(utterance: Utterance, span: Span) -> list[Word]:
    samples = utterance.samples[round(span.start * SAMPLE_RATE) : round(span.end * SAMPLE_RATE)]
    count = max(1, round(span.duration / WORD_S))
    texts = [_WORDS[byte % len(_WORDS)] for byte in hashlib.shake_128(samples).digest(count)]
    texts[0] = texts[0].capitalize()
    texts[-1] += "."
    step = span.duration / count
    return [
        Word(text, span.start + index * step, span.start + (index + 1) * step)
        for index, text in enumerate(texts)
    ]
