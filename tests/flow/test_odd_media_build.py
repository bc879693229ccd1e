"""All the generated odd files in one build, with a real model."""

import json
from collections import defaultdict

import numpy as np

from ray_pipeline.audio.decode import load_samples
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.flow.build import build
from ray_pipeline.scoring.rates import error_rates
from tests.audio.made import odd_media, silence, write
from tests.audio.test_odd_media import READABLE, REJECTED

STARTS_S = (1, 7, 15)  # a sentence before any break, one across the hole, one after it
OVERRIDES = [
    "language=en",
    "transcriber.model=openai/whisper-tiny",
    "transcriber.beam=1",
    "validator=null",
    "drop_duplicates=false",  # they are all the same speech
]


def test_every_odd_file_has_its_outcome(shared, program, local_ray, tmp_path):
    program("ffmpeg")
    book = shared / "data/en-audiobook"
    rows = [json.loads(line) for line in (book / "manifest.jsonl").read_text().splitlines()]
    rows = [*rows[:2], next(row for row in rows[2:] if 2 < row["duration"] < 3)]
    speech = silence(20)
    for start_s, row in zip(STARTS_S, rows, strict=True):
        sentence = load_samples((book / row["audio"]).read_bytes())
        speech[start_s * 16_000 :][: len(sentence)] = 0.9 * sentence / np.abs(sentence).max()
    media = odd_media(shared, write(tmp_path / "speech.wav", speech), tmp_path / "media")
    before = {file: file.read_bytes() for file in media.iterdir()}

    summary = build([media], media / "corpus", "laptop", overrides=OVERRIDES)

    assert summary.failure is None
    assert {file: file.read_bytes() for file in before} == before
    corpus, inputs, clips = open_corpus(media / "corpus"), defaultdict(list), defaultdict(list)
    for row in corpus.recordings().to_pylist():
        inputs[row["recording"].rpartition("/")[2]].append(row)
    for split in (*corpus.splits, "rejected"):
        for row in corpus.metadata(split).to_pylist():
            clips[row["recording"].rpartition("/")[2]].append(row)
    expected = REJECTED | {"clipped_left.wav": "clipped"}
    assert inputs.keys() == READABLE.keys() | REJECTED.keys()
    assert {name: own[0]["reason"] for name, own in inputs.items() if own[0]["reason"]} == expected
    assert all(inputs[name][0]["detail"] for name in expected)

    for name, (spans, _, warning) in READABLE.items():
        warnings = [text for row in inputs[name] for text in row["warnings"]]
        assert [warning in text for text in warnings] == ([True] if warning else []), name
        for clip in clips[name]:
            assert any(a - 0.4 <= clip["start"] < clip["end"] <= b + 0.4 for a, b in spans), name
        # So small a model may miss a sentence, but it does not hear one at the wrong time.
        assert any(
            abs(clip["start"] - spans[0][0] - start_s) < 0.4
            and error_rates([row["text"]], [clip["text"]], "en").cer < 0.3
            for clip in clips[name]
            for start_s, row in zip(STARTS_S, rows, strict=True)
        ), name
