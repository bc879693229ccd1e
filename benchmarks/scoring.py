"""How long a large test set takes to score, with its intervals, kinds of error and breakdowns.

python -m benchmarks.scoring [--utterances 70000] --data FOLDER

References are Common Voice sentences, one in ten with a number added. The hypotheses are
simulated: the same words, of which about 15% are misspelt, swapped, joined or dropped.
"""

import argparse
import itertools
import random
import time
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import report
from ray_pipeline.scoring.rates import score_utterances
from ray_pipeline.scoring.scores import Conditions, summarize
from ray_pipeline.text.characters import without_diacritics
from ray_pipeline.text.normalize import normalize

ERROR_SHARE = 0.15
UTTERANCES_PER_SPEAKER = 200


def misheard(text: str, vocabulary: Sequence[str], rng: random.Random) -> str:
    heard = []
    for word in text.split():
        if rng.random() < ERROR_SHARE:
            mistakes = (without_diacritics(word) + " ", word[:-2] + " ", word, "")
            heard.append(rng.choice([*mistakes, rng.choice(vocabulary) + " "]))
        else:
            heard.append(word + " ")
    return "".join(heard)


def simulated(sentences: Sequence[str], count: int) -> tuple[list[str], list[str]]:
    rng = random.Random(0)
    vocabulary = " ".join(sentences).split()
    references, hypotheses = [], []
    for index, sentence in enumerate(itertools.islice(itertools.cycle(sentences), count)):
        number = f" Sunt {rng.randrange(5000)}." if index % 10 == 0 else ""
        references.append(sentence + number)
        hypotheses.append(misheard(f"{sentence} {normalize(number)}", vocabulary, rng))
    return references, hypotheses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, default=70_000)
    parser.add_argument("--data", type=Path, required=True)
    args = parser.parse_args()
    sentences = (args.data / "commonvoice-sentences.txt").read_text("utf-8").splitlines()
    references, hypotheses = simulated(sentences, args.utterances)
    speakers = [f"s{index // UTTERANCES_PER_SPEAKER}" for index in range(args.utterances)]
    unknown = [None] * args.utterances
    durations = [len(text) / 14 for text in references]

    started = time.perf_counter()
    scored = score_utterances(references, hypotheses)
    comparing_s = time.perf_counter() - started
    total_s = {}
    for name, groups in {"by_speaker": speakers, "by_utterance": unknown}.items():
        started = time.perf_counter()
        score = summarize(scored, Conditions(groups, unknown, unknown, durations))
        total_s[name] = comparing_s + time.perf_counter() - started
    report(
        {
            "utterances": score.utterances,
            "words": score.words,
            "wer": score.wer,
            "normalising_and_aligning_s": comparing_s,
            "total_s": total_s,
        }
    )


if __name__ == "__main__":
    main()
