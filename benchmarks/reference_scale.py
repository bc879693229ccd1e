"""Time and memory of aligning a nine-hour sitting with its stenogram. The readings are simulated.

python -m benchmarks.reference_scale --sentences FILE [--words 80000]
"""

import argparse
import random
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from benchmarks.harness import own_peak_gb, report
from benchmarks.reference import edited
from ray_pipeline.records import Speech
from ray_pipeline.reference.publish import apply_references
from ray_pipeline.reference.settings import ReferenceSettings
from ray_pipeline.storage import Location

MISHEARD_WORDS = 0.12  # by each reader
SENTENCES_A_SPEECH = 20


def misheard(sentence: str, rng: random.Random) -> str:
    words = sentence.split()
    for at, word in enumerate(words):
        if rng.random() < MISHEARD_WORDS:
            cut = rng.randrange(len(word))
            wrong_letter = word[:cut] + rng.choice("aeiourstn") + word[cut + 1 :]
            words[at] = rng.choice([wrong_letter, wrong_letter, f"{word[:cut]} {word[cut:]}", ""])
    return " ".join(" ".join(words).split())


def simulated_clips(sentences: Sequence[str], rng: random.Random) -> pa.Table:
    first, second = ([misheard(sentence, rng) for sentence in sentences] for _ in range(2))
    count = len(sentences)
    return pa.table(
        {
            "recording_id": ["sitting"] * count,
            "start": list(map(float, range(count))),
            "text": second,
            "text_normalized": second,
            "label_origin": ["validator"] * count,
            "first_reading": first,
            "second_reading": second,
            "agreement": [0.0] * count,
            "unmatched_words": [0] * count,
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sentences", type=Path, nargs="+", required=True, help="one a line")
    parser.add_argument("--words", type=int, default=80_000)
    args = parser.parse_args()
    rng = random.Random(0)
    pool = [line for file in args.sentences for line in file.read_text().splitlines() if line]
    rng.shuffle(pool)
    sentences, words = [], 0
    while words < args.words:
        sentences.append(pool[len(sentences) % len(pool)])
        words += len(sentences[-1].split())
    speeches = [
        Speech(f"speaker {at}", edited(sentences[at : at + SENTENCES_A_SPEECH], "ro", rng))
        for at in range(0, len(sentences), SENTENCES_A_SPEECH)
    ]
    clips = simulated_clips(sentences, rng)

    timings = {}
    with tempfile.TemporaryDirectory() as cache:
        for run in ("first", "cached"):
            wall, cpu = time.perf_counter(), time.process_time()
            result = apply_references(
                clips,
                {"sitting": speeches},
                ReferenceSettings(),
                language="ro",
                cache=Location.of(cache),
            )
            timings[run] = {
                "wall_s": time.perf_counter() - wall,
                "cpu_s": time.process_time() - cpu,
            }
    named = [(at, name) for at, name in enumerate(result["reference_speaker"].to_pylist()) if name]
    wrong = sum(name != speeches[at // SENTENCES_A_SPEECH].speaker for at, name in named)
    sizes = {"words": words, "clips": len(clips), "named": len(named), "named_wrongly": wrong}
    report(sizes | timings | {"peak_gb": own_peak_gb()})


if __name__ == "__main__":
    main()
