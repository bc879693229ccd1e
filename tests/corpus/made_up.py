"""A work store filled with made-up clips, as a build would leave it."""

import hashlib
import io
from dataclasses import replace
from functools import cache

import numpy as np
import soundfile

from ray_pipeline.corpus.settings import PublishSettings
from ray_pipeline.corpus.store import BuildInfo, StageTime, WorkStore, claim_folder
from ray_pipeline.flow.publish import publish_built
from ray_pipeline.records import Clip, Ending, Piece, Quality, Recording, Span, Word
from ray_pipeline.storage import Location

KEY = "0123abcd"
GOOD = Quality(snr_db=30.0, clipping=0.0, silence=0.1, flatness=0.2, bandwidth_hz=7800.0)


@cache
def tone(seconds, rate=16000):
    samples = 0.2 * np.sin(2 * np.pi * 220 * np.arange(round(seconds * rate)) / rate)
    file = io.BytesIO()
    soundfile.write(file, samples, rate, format="FLAC", subtype="PCM_16")
    return file.getvalue()


def sentence(seed, words=6):
    rng = np.random.default_rng(seed)
    return " ".join("".join(rng.choice(list("aăbcdeîlmnorsștu"), 4)) for _ in range(words))


def clip(text, start=0.0, seconds=2.0, **changes):
    tokens = text.split()
    step = seconds / max(1, len(tokens))
    words = tuple(Word(t, start + i * step, start + (i + 1) * step) for i, t in enumerate(tokens))
    made = Clip(start, start + seconds, text, words, text.lower(), duration=seconds)
    measured = {"agreement": 1.0, "unmatched_words": 0, "edge_db": 30.0, "quality": GOOD}
    readings = {"first_reading": text, "second_reading": text, "flac": tone(seconds)}
    return replace(made, **measured | readings | changes)


def clips(count, seed=0, **changes):
    return [clip(sentence([seed, n]), 3.0 * n, **changes) for n in range(count)]


def recording(name, **changes):
    digest = hashlib.sha256(name.encode()).hexdigest()
    return replace(Recording(digest, f"/audio/{name}.wav", "made-up", sha256=digest), **changes)


class Build:
    def __init__(self, folder, key=KEY):
        self.corpus = Location.of(folder)
        claim_folder(self.corpus)
        self.store = WorkStore(self.corpus, key)
        self.inventory = self.store.load_inventory()

    def add(self, name, its_clips, per_piece=1000, voices=(), **declared):
        """A finished recording that ends a second after its last clip."""
        made = recording(name, **declared)
        groups = [its_clips[n : n + per_piece] for n in range(0, len(its_clips), per_piece)]
        start = 0.0
        for index, group in enumerate(groups):
            speech = tuple(Span(c.start, c.end) for c in group)
            end = group[-1].end + 1
            piece = Piece(made.id, index, start, end, speech=speech, clips=tuple(group))
            self.store.commit(replace(piece, voices=voices))
            start = end
        self.store.commit_ending(Ending(made.id, len(groups), start))
        self.inventory.append(made)
        return made

    def publish(self, overrides=(), **settings):
        chosen = PublishSettings.model_validate(settings)
        recipe = chosen.model_dump(mode="json") | {"clips": {"margin_s": 0.15}}
        stages = {"decode": StageTime(60.0, 1.0), "transcribe": StageTime(60.0, 20.0)}
        self.store.save_inventory(self.inventory)
        self.store.save_build(
            BuildInfo(recipe, self.store.key, {"a/model": "abc123"}, stages, 25.0)
        )
        return publish_built(self.corpus, chosen, overrides=overrides)
