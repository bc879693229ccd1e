import numpy as np
import soundfile

from ray_pipeline.audio.synthesis import speak
from ray_pipeline.cli.main import main
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.recipes.recipe import load_recipe
from ray_pipeline.records import SAMPLE_RATE
from tests.sources.cdep.reconstruction import block, heading, serve_calendar, serve_sitting
from tests.sources.remote.loopback import Reply, Site, hls_film

# In English, which the smallest Whisper reads well enough from a synthetic voice.
SPOKEN = [
    ("Ana", "Good morning, and welcome to the first meeting of the year."),
    ("Ana", "Today we will talk about the money for our schools."),
    ("Ion", "I think that the government should build more houses in the city."),
    ("Ion", "Many people are still waiting for an answer to their letters."),
]
SETTINGS = (
    "language=en transcriber.model=openai/whisper-tiny validator=null download.backoff_s=0 "
    "filters.min_edge_db=null"
)


def test_a_crawled_sitting_becomes_clips_with_the_stenograms_names(local_ray, program, tmp_path):
    pause = np.zeros(SAMPLE_RATE, np.float32)
    sound = np.concatenate([part for _, text in SPOKEN for part in (pause, speak(text, "en-us"))])
    soundfile.write(tmp_path / "sitting.wav", np.concatenate([sound, pause]), SAMPLE_RATE)
    stream = hls_film(program("ffmpeg"), tmp_path / "hls", sound=("-i", tmp_path / "sitting.wav"))
    stenogram = "".join(
        block(f"{heading(f'Domnul {name}')}{text.replace('money', 'budget')} <i>(Aplauze.)</i>")
        for name, text in SPOKEN
    )
    manifest, out = str(tmp_path / "cdep.jsonl"), str(tmp_path / "corpus")
    settings = [part for setting in SETTINGS.split() for part in ("--set", setting)]
    with Site() as site:
        site.serve_folder(stream)
        site.fail_first("/hls/index1.ts", Reply(status=503))
        serve_calendar(site, {"20240304": [101, 102, 103]})
        serve_sitting(site, 101, "/hls/index.m3u8", stenogram)
        serve_sitting(site, 102, "/gone.mp4")
        serve_sitting(site, 103, None)
        days = ["--from", "2024-03-04", "--to", "2024-03-04", "--set", "interval_s=0"]
        assert main(["crawl", "cdep", *days, "--base-url", site.url, "--out", manifest]) == 0
        for _ in range(2):
            assert main(["build", manifest, "--out", out, "--recipe", "laptop", *settings]) == 0
        assert len(site.asked("index0.ts")) == 1

    corpus = open_corpus(out)
    reasons = [row["reason"] for row in corpus.recordings().to_pylist()]
    assert sorted(reasons, key=str) == [None, "download_failed", "missing"]
    clips = [clip for split in corpus.splits for clip in corpus.metadata(split).to_pylist()]
    adopted = [clip for clip in clips if clip["label_origin"] == "reference"]
    assert {clip["speaker"] for clip in adopted} == {"Ana", "Ion"}
    for clip in adopted:
        assert (clip["source"], clip["recording"]) == ("cdep", f"{site.url}/hls/index.m3u8")
        assert [word["text"] for word in clip["words"]] == clip["text"].split()
        assert "budget" not in clip["text"]
        assert (clip["speaker"] == "Ana") == (clip["start"] < 9)


def test_only_the_published_recipes_ignore_reference_text():
    names = ("default", "laptop", "parliament", "audiobook")
    assert [load_recipe(name).reference.enabled for name in names] == [True, True, False, False]
