"""A stenogram's names and diarization's voices, from the work store to the published corpus."""

from dataclasses import replace

import numpy as np

from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.records import Speech, Voice
from tests.corpus.made_up import Build, clips


def test_names_reach_the_clips_and_the_recordings_that_the_stenogram_lacks(tmp_path):
    voices = tuple(Voice(12.0, (tuple(vector),)) for vector in np.eye(2, 16))
    sitting = [replace(clip, voice=n // 6) for n, clip in enumerate(clips(12, seed=1))]
    stenogram = (
        Speech("Ana Pop", " ".join(clip.text for clip in sitting[:5])),
        Speech("Ion Dan", " ".join(clip.text for clip in sitting[6:11])),
        Speech("Eva Rus", sitting[11].text),  # diarization took her for Ion
    )
    build = Build(tmp_path)
    build.add("a", sitting, voices=voices, reference=stenogram)
    build.add("b", clips(2, seed=2, voice=0), voices=voices[1:])
    build.publish()

    corpus = open_corpus(tmp_path)
    columns = ["recording", "start", "speaker"]
    rows = [row for split in corpus.splits for row in corpus.metadata(split, columns).to_pylist()]
    speakers = [speaker for *_, speaker in sorted(tuple(row.values()) for row in rows)]
    assert speakers == ["Ana Pop"] * 6 + ["Ion Dan"] * 5 + ["Eva Rus"] + ["Ion Dan"] * 2
