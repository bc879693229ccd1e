"""How the time of `vorba import` grows with the corpus.

python -m benchmarks.importing [--clips 1000 10000]

Each corpus is a Common Voice folder of short synthetic clips, all different, imported by a whole
process: Ray's start-up, publishing and the report are included.
"""

import argparse
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.harness import report, run_timed
from ray_pipeline.audio.synthesis import speak
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.records import SAMPLE_RATE

SENTENCE = "Ședința de astăzi începe la ora zece."
SPLITS = ["train"] * 8 + ["dev", "test"]
CLIPS_PER_SPEAKER = 50


def common_voice(folder: Path, count: int) -> Path:
    (folder / "clips").mkdir(parents=True)
    speech, rng = speak(SENTENCE), np.random.default_rng(0)
    lines = {split: ["client_id\tpath\tsentence\n"] for split in SPLITS}
    for number, split in zip(range(count), itertools.cycle(SPLITS)):
        noise = 0.002 * rng.random(len(speech), np.float32)
        soundfile.write(folder / f"clips/{number}.wav", speech + noise, SAMPLE_RATE)
        speaker = f"{split}{number // CLIPS_PER_SPEAKER}"
        lines[split].append(f"{speaker}\t{number}.wav\tPunctul {number}.\n")
    for split, own in lines.items():
        (folder / f"{split}.tsv").write_text("".join(own))
    return folder


def measure(count: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        source, out = common_voice(Path(scratch) / "source", count), Path(scratch) / "out"
        usage = run_timed([sys.executable, "-m", "ray_pipeline", "import", source, "--out", out])
        kept = open_corpus(out).summary.funnel.kept
    if kept.count != count:
        raise SystemExit(f"only {kept.count} of {count} clips were kept")
    return {
        "hours": kept.seconds / 3600,
        **vars(usage),
        "cpu_ms_per_clip": 1000 * usage.cpu_s / count,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, nargs=2, default=[1000, 10_000])
    few, many = parser.parse_args().clips
    small, large = measure(few), measure(many)
    growth = {name: large[name] / small[name] for name in ("hours", "wall_s", "cpu_s", "peak_gb")}
    report({f"{few}_clips": small, f"{many}_clips": large, "growth": growth})


if __name__ == "__main__":
    main()
