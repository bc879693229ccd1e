"""Whisper's guards, with injected faults, and both engines on real speech."""

from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np
import pytest

from benchmarks.recordings import manifest
from ray_pipeline.asr.batching import Batcher
from ray_pipeline.asr.loops import has_loop
from ray_pipeline.asr.models import made_once
from ray_pipeline.asr.protocol import Utterance, WindowReading
from ray_pipeline.asr.readers import load_reader
from ray_pipeline.asr.settings import ReaderSettings
from ray_pipeline.asr.whisper import WhisperReader
from ray_pipeline.audio.decode import load_samples
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.records import SAMPLE_RATE, Word
from ray_pipeline.scoring.rates import error_rates


def clip(number, draft=False):
    """Three seconds at a level that says which clip it is."""
    samples = np.full(3 * SAMPLE_RATE, number / 100, np.float32)
    return Utterance(samples, draft=f"Cuvântul numărul{number}." if draft else None)


class FaultyEngine:
    batch_size = 4

    def __init__(self, fault=lambda words: WindowReading(" ".join(w.text for w in words), words)):
        self.fault, self.windows = fault, 0

    def read_windows(self, windows, drafts, *, timed):
        self.windows += len(windows)
        return [self.fault(self._words(window)) for window in windows]

    def _words(self, window):
        words, time = [], 0.0
        for number, tenths in groupby(np.rint(window[800::1600] * 100).astype(int)):
            end = time + len(list(tenths)) / 10
            if number:
                words += [Word("Cuvântul", time, end - 1), Word(f"numărul{number}.", end - 1, end)]
            time = end
        return tuple(words)


def reading(words, **more):
    return WindowReading(" ".join(word.text for word in words), tuple(words), **more)


def read(engine, clips):
    return WhisperReader(engine, window_s=30, batch_size=4, pack=True).read(clips, timed=False)


@pytest.mark.parametrize(
    "fault",
    [
        lambda words: reading(words[:8], hit_token_cap=len(words) > 8),
        lambda words: reading(words if len(words) < 10 else words[:2] * 9),
        lambda words: reading(words[:6]),
        lambda words: reading(words[:2]),
    ],
    ids=["token cap", "loop", "stops early", "reads one clip a window"],
)
def test_a_window_that_went_wrong_is_read_again(fault):
    readings = read(FaultyEngine(fault), [clip(number) for number in range(1, 9)])
    assert [each.text for each in readings] == [f"Cuvântul numărul{n}." for n in range(1, 9)]


def test_a_good_window_is_read_once_and_shared_out_by_its_drafts():
    engine = FaultyEngine(lambda words: WindowReading("Ei " + reading(words).text))
    readings = read(engine, [clip(number, draft=True) for number in (1, 2, 3)])
    assert [each.text for each in readings] == [
        "Ei Cuvântul numărul1.",
        "Cuvântul numărul2.",
        "Cuvântul numărul3.",
    ]
    assert engine.windows == 1


def test_a_foreign_clip_is_found_among_others():
    def fault(words):
        is_there = any(word.text == "numărul3." for word in words)
        return reading(words, language_probability=0.001 if is_there else 0.99)

    readings = read(FaultyEngine(fault), [clip(number) for number in range(1, 9)])
    assert [bool(each.foreign) for each in readings] == [n == 3 for n in range(1, 9)]
    assert [bool(each.text) for each in readings] == [n != 3 for n in range(1, 9)]


@pytest.mark.parametrize(
    ("text", "loops"),
    [
        ("și apoi, și apoi, și apoi, și apoi, și apoi", True),
        ("Da da da da da da da", True),
        ("lalalalalalalalalalala", True),
        ("Nu, nu, nu! Vă rog, vă rog.", False),
        ("100000000000000 de lei", False),
    ],
)
def test_loops_are_told_from_emphasis(text, loops):
    assert has_loop(text) == loops


@pytest.mark.parametrize(
    "message",
    [
        "CUDA failed with error out of memory",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "DefaultCPUAllocator: can't allocate memory: you tried to allocate 4096 bytes",
    ],
)
def test_running_out_of_memory_halves_the_batch_for_good(message):
    sizes = []

    def run(batch):
        sizes.append(len(batch))
        if len(batch) > 2:
            raise RuntimeError(message)
        return list(batch)

    assert Batcher(8).map(run, range(8), lambda _: 1) == list(range(8))
    assert sizes == [8, 4, 2, 2, 2, 2]


def test_a_model_is_converted_once_however_many_ask(tmp_path, monkeypatch):
    monkeypatch.setenv("VORBA_CACHE", str(tmp_path))
    made = []

    def convert(folder):
        made.append(folder)
        folder.mkdir()
        (folder / "model.bin").write_bytes(b"whole")

    with ThreadPoolExecutor(8) as pool:
        folders = list(pool.map(lambda _: made_once("model", convert), range(8)))
    assert len(made) == 1
    assert {(folder / "model.bin").read_bytes() for folder in folders} == {b"whole"}


@pytest.mark.parametrize("engine", [{"engine": "torch"}, {"engine": "faster-whisper", "beam": 2}])
def test_packed_real_clips_each_get_their_own_timed_words(shared, engine):
    rows = manifest(shared / "data" / "en-audiobook")[8:13]
    clips = [Utterance(load_samples(row["audio"].read_bytes())) for row in rows]
    reader = load_reader(ReaderSettings(model="openai/whisper-tiny", **engine), "en", threads=2)

    readings = reader.read([*clips, Utterance(np.zeros(80, np.float32))], timed=True)

    assert readings.pop().text == ""
    assert error_rates([r["text"] for r in rows], [r.text for r in readings], "en").wer < 0.15
    for heard, each in zip(clips, readings, strict=True):
        times = [time for word in each.words for time in (word.start, word.end)]
        assert times == sorted(times)
        assert times[0] < 1 < heard.duration - 1.2 < times[-1] <= heard.duration


def test_whisper_gives_no_romanian_words_for_english():
    settings = ReaderSettings(model="openai/whisper-tiny", engine="faster-whisper")
    english = speak("The committee will meet again tomorrow morning to vote on the budget.", "en")
    (heard,) = load_reader(settings, "ro", threads=2).read([Utterance(english)], timed=True)
    assert heard.foreign
    assert not heard.words
