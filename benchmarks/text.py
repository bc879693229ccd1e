"""The normaliser's speed, the commands' start-up, and how well sentences are split.

python -m benchmarks.text --data FOLDER

FOLDER holds commonvoice-sentences.txt and rrt-dev-sentences.txt, a sentence a line.
"""

import argparse
import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import report
from ray_pipeline.text.normalize import normalize
from ray_pipeline.text.sentences import sentence_ends

RUNS = 5


def is_finished(sentence: str) -> bool:
    return sentence.endswith((".", "?", "!"))


def boundary_scores(sentences: Sequence[str]) -> dict[str, float]:
    """Join the sentences, split them again, and compare with the ends that have . ? or !"""
    ends = list(itertools.accumulate(len(sentence.split()) for sentence in sentences))
    # Finding the end of a title or of a quotation is neither asked for nor wrong.
    unscored = {end for end, text in zip(ends, sentences, strict=True) if not is_finished(text)}
    true = set(ends) - unscored
    found = set(sentence_ends(" ".join(sentences).split())) - unscored
    hits = len(true & found)
    return {
        "boundaries": len(true),
        "precision": hits / len(found),
        "recall": hits / len(true),
        "f1": 2 * hits / (len(true) + len(found)),
    }


def sentences_per_second(sentences: Sequence[str]) -> float:
    times = []
    for _ in range(RUNS):
        started = time.process_time()
        for sentence in sentences:
            normalize(sentence)
        times.append(time.process_time() - started)
    return len(sentences) / statistics.median(times)


def answer_s(*arguments: str) -> float:
    times = []
    for _ in range(RUNS):
        started = time.perf_counter()
        command = [sys.executable, "-m", "ray_pipeline", *arguments]
        subprocess.run(command, input=b"Legea 95/2006\n", capture_output=True, check=True)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data
    ordinary = (folder / "commonvoice-sentences.txt").read_text("utf-8").splitlines()
    treebank = (folder / "rrt-dev-sentences.txt").read_text("utf-8").splitlines()
    report(
        {
            "sentences_per_s": {
                "common_voice": round(sentences_per_second(ordinary)),
                "treebank": round(sentences_per_second(treebank)),
            },
            "answer_s": {"normalize": answer_s("normalize"), "help": answer_s("--help")},
            "finished_sentences_joined": boundary_scores(list(filter(is_finished, treebank))),
            "all_sentences_joined": boundary_scores(treebank),
        }
    )


if __name__ == "__main__":
    main()
