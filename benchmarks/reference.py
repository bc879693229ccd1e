"""Labels from an inexact reference text, against the machine's own.

    python -m benchmarks.reference --data DIR [--book FILE] [--unrelated FILE] [--work DIR]

The folder's clips are joined into one recording, which is built once with real models. It is
then published with no reference, with edited copies of its true text, and with unrelated text.
"""

import argparse
import json
import random
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmarks.harness import report
from benchmarks.recordings import Truth, join, manifest
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.flow.build import build
from ray_pipeline.scoring.rates import error_rates
from ray_pipeline.text.align import align_words

CHANGED_WORDS = 0.1
CHANGED_SENTENCES = 0.1
ENDINGS = {"ro": ("a", "e", "i", "ul", "le", "lor"), "en": ("s", "ed", "ing", "er")}
MIN_OVERLAP_S = 0.25  # less is only a clip's margin
COLUMNS = ("id", "start", "end", "text", "label_origin")


def edited(sentences: Sequence[str], language: str, rng: random.Random) -> str:
    """Half of the changed words become other words; half get another ending, as editors do."""
    vocabulary = sorted({word.lower().strip(".,?!") for word in " ".join(sentences).split()})
    lines = [sentence.split() for sentence in sentences]
    places = [(line, at) for line in lines for at in range(len(line))]
    for count, (line, at) in enumerate(rng.sample(places, round(CHANGED_WORDS * len(places)))):
        stem = line[at].rstrip(".,?!")
        if count % 2 or len(stem) < 4:
            options = [word.title() if stem.istitle() else word for word in vocabulary]
        else:
            options = [stem.rstrip("aeiăs") + ending for ending in ENDINGS[language]]
        new = rng.choice([word for word in options if word.lower() != stem.lower()])
        line[at] = new + line[at][len(stem) :]
    texts = [" ".join(line) for line in lines]
    never_said = scrambled(sentences, rng)
    for count, at in enumerate(
        rng.sample(range(len(texts)), round(CHANGED_SENTENCES * len(texts)))
    ):
        texts[at] = f"{texts[at]} {never_said[at]}" if count % 2 else ""
    return " ".join(texts)


def scrambled(sentences: Sequence[str], rng: random.Random) -> list[str]:
    """Other sentences made of the same words: the hardest text to tell is unrelated."""
    words = [word.lower().strip(".,?!") for word in " ".join(sentences).split()]
    return [" ".join(rng.sample(words, len(s.split()))).capitalize() + "." for s in sentences]


def true_texts(clips: Sequence[dict], truths: Sequence[Truth]) -> dict[str, str]:
    """What each clip really says. A sentence cut in several clips is divided by their labels."""
    words: dict[str, list[str]] = {clip["id"]: [] for clip in clips}
    for truth in truths:
        inside = [
            clip
            for clip in clips
            if min(clip["end"], truth.end) - max(clip["start"], truth.start) > MIN_OVERLAP_S
        ]
        heard = [(word, clip["id"]) for clip in inside for word in clip["text"].lower().split()]
        if not heard:
            continue
        said, owner = truth.text.split(), heard[0][1]
        for i, j in align_words([word.lower() for word in said], [word for word, _ in heard]):
            owner = owner if j is None else heard[j][1]
            if i is not None:
                words[owner].append(said[i])
    return {clip_id: " ".join(said) for clip_id, said in words.items()}


def published(args: argparse.Namespace, work: Path, reference: str | None) -> tuple[list, list]:
    """The kept and the rejected clips. Only the first call runs any model."""
    row = {"audio": "joined.wav", "reference": reference}
    (work / "input.jsonl").write_text(json.dumps(row) + "\n")
    overrides = [f"language={args.language}", *args.set]
    build([work / "input.jsonl"], work / "corpus", args.recipe, overrides=overrides)
    corpus = open_corpus(work / "corpus")
    kept = [clip for split in corpus.splits for clip in corpus.metadata(split, COLUMNS).to_pylist()]
    return kept, corpus.metadata("rejected", COLUMNS).to_pylist()


def measure(args: argparse.Namespace, work: Path) -> dict:
    truths = join(manifest(args.data), work / "joined.wav")
    sentences = [truth.text for truth in truths]
    machine_kept, machine_rejected = published(args, work, None)
    machine = sorted(machine_kept + machine_rejected, key=lambda clip: clip["start"])
    said = true_texts(machine, truths)

    def scores(kept: Sequence[dict]) -> dict[str, float]:
        rates = error_rates([said[c["id"]] for c in kept], [c["text"] for c in kept], args.language)
        return {"wer": rates.wer, "kept": sum(clip["end"] - clip["start"] for clip in kept)}

    def labels_changed_by(text: str) -> int:
        kept, rejected = published(args, work, text)
        return sum(clip not in machine for clip in kept + rejected)

    seeds = range(args.first_seed, args.first_seed + args.seeds)
    references = (edited(sentences, args.language, random.Random(seed)) for seed in seeds)
    trials = [scores(published(args, work, reference)[0]) for reference in references]
    alone = scores(machine_kept)
    wer, kept = (statistics.mean(trial[name] for trial in trials) for name in ("wer", "kept"))
    unrelated = [" ".join(scrambled(sentences, random.Random(0)))]
    unrelated += [file.read_text() for file in args.unrelated]
    results = {
        "wer": wer,
        "machine_wer": alone["wer"],
        "kept": kept,
        "machine_kept": alone["kept"],
        "kept_ratio": kept / alone["kept"],
        "wer_range": [round(pick(trial["wer"] for trial in trials), 4) for pick in (min, max)],
        "all_clips": scores(machine),
        "true_words": len(" ".join(sentences).split()),
        "labels_changed_by_unrelated_text": sum(map(labels_changed_by, unrelated)),
    }
    book = args.book or args.data / "book.txt"
    if book.exists():
        results["book"] = scores(published(args, work, book.read_text())[0])
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="clips, with a manifest.jsonl")
    parser.add_argument("--language", choices=ENDINGS, help="default: en for a folder named en-*")
    parser.add_argument("--book", type=Path, help="a real reference (default: DIR/book.txt)")
    parser.add_argument("--unrelated", type=Path, action="append", default=[], metavar="FILE")
    parser.add_argument("--recipe", default="laptop")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, default=30, help="how many edited texts to average")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--work", type=Path, help="keep the corpus here, to run no model next time")
    args = parser.parse_args()
    args.language = args.language or ("en" if args.data.resolve().name.startswith("en-") else "ro")
    with tempfile.TemporaryDirectory() as temporary:
        report(measure(args, args.work or Path(temporary)))


if __name__ == "__main__":
    main()
