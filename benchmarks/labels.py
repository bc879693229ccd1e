"""Scoring the labels of kept clips against the true text of the audio they were cut from."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.recordings import Truth
from ray_pipeline.text.align import align_words
from ray_pipeline.text.normalize import normalize

RESAMPLES = 2000


@dataclass(frozen=True)
class Cut:
    recording: str
    start: float
    end: float
    text: str
    kept: bool


def cuts_of_corpus(corpus: Path) -> list[Cut]:
    columns = ["recording", "start", "end", "text"]
    return [
        Cut(**row, kept=folder == "data")
        for folder in ("data", "rejected")
        for file in (corpus / folder).rglob("*.parquet")
        for row in pq.read_table(file, columns=columns).to_pylist()
    ]


def score(cuts: Sequence[Cut], truths: Sequence[Truth], leave_out: Collection[str] = ()) -> dict:
    """WER of the kept labels and the share of true words kept, with 95% intervals by speaker.

    All of a recording's clips, rejected ones too, are aligned with its true text. A true word
    that no clip has counts against the neighbouring clip that overlaps its sentence.
    """
    errors, kept, total = Counter(), Counter(), Counter()
    by_recording = defaultdict(list)
    for truth in truths:
        by_recording[str(truth.recording)].append(truth)
    for recording, own in by_recording.items():
        ordered = sorted((c for c in cuts if c.recording == recording), key=lambda c: c.start)
        said = [(t, word) for t in own for word in normalize(t.text).split()]
        heard = [(c, word) for c in ordered for word in normalize(c.text or "").split()]
        total.update(truth.speaker for truth, _ in said)
        truth, upcoming = own[0], 0
        for i, j in align_words([word for _, word in said], [word for _, word in heard]):
            truth = truth if i is None else said[i][0]
            if j is None:
                neighbours = [cut for cut, _ in heard[max(0, upcoming - 1) : upcoming + 1]]
                cut = max(neighbours, key=lambda c: _overlap(c, truth), default=None)
                is_kept = cut is not None and cut.kept and _overlap(cut, truth) > 0.3
            else:
                upcoming, is_kept = j + 1, heard[j][0].kept
            if is_kept:
                kept[truth.speaker] += i is not None
                errors[truth.speaker] += i is None or j is None or said[i][1] != heard[j][1]
    counts = np.array([[errors[s], kept[s], total[s]] for s in total if s not in leave_out], float)
    drawn = counts[np.random.default_rng(0).integers(len(counts), size=(RESAMPLES, len(counts)))]
    drawn, (wrong, in_kept, in_all) = drawn.sum(axis=1), counts.sum(axis=0)
    return {
        "wer": wrong / max(in_kept, 1),
        "wer_interval": _interval(drawn[:, 0] / np.maximum(drawn[:, 1], 1)),
        "words_kept": in_kept / in_all,
        "words_kept_interval": _interval(drawn[:, 1] / drawn[:, 2]),
    }


def _overlap(cut: Cut, truth: Truth) -> float:
    return min(cut.end, truth.end) - max(cut.start, truth.start)


def _interval(values: np.ndarray) -> list[float]:
    return np.quantile(values, [0.025, 0.975]).round(4).tolist()
