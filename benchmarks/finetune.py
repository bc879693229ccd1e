"""What fine-tuning on Vorba's own labels gains, on speakers that the model never heard.

    python -m benchmarks.finetune --work DIR [--minutes M]

`vorba build` labels the GCompris voice and every second Common Voice speaker, the English
wav2vec2-base is trained on that, and both models read the other speakers. The same command
continues in the same DIR.
"""

import argparse
import json
import os
from pathlib import Path

from benchmarks.harness import report
from benchmarks.recordings import join, manifest
from ray_pipeline.cluster.session import ray_session
from ray_pipeline.flow.build import build
from ray_pipeline.flow.evaluate import evaluate
from ray_pipeline.flow.importing import import_corpus
from ray_pipeline.training.job import train

BASE = "facebook/wav2vec2-base-960h"
LABELLING = ["validator=null", "split.validation=0", "split.test=0"]
TRAINING = [
    f"model.base={BASE}",
    "model.frozen_layers=2",
    "epochs=5",
    "data.step_s=16",
    "optimizer.learning_rate=0.00015",
    "optimizer.warmup_share=0.15",
    "optimizer.betas=[0.9, 0.98]",
]


def make_corpora(data: Path, work: Path) -> None:
    voices = manifest(data / "ro-commonvoice")
    unheard = sorted({row["speaker"] for row in voices})[::2]
    join([row for row in voices if row["speaker"] not in unheard], work / "audio" / "voices.flac")
    join(manifest(data / "ro-gcompris"), work / "audio" / "gcompris.flac")
    held_out = [json.dumps(row, default=str) for row in voices if row["speaker"] in unheard]
    (work / "unheard.jsonl").write_text("\n".join(held_out))
    import_corpus([f"{work}/unheard.jsonl"], work / "unheard", overrides=["source.split=test"])
    build([work / "audio"], work / "labelled", "laptop", overrides=LABELLING)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--minutes", type=float, help="stop training after this long")
    parser.add_argument("--set", action="append", default=[], help="a training setting")
    args = parser.parse_args()
    shared = Path(os.environ.get("VORBA_SHARED", Path(__file__).parents[2] / "shared"))
    work = args.work.resolve()
    limit = [f"run.max_hours={args.minutes / 60}"] if args.minutes else []
    with ray_session():
        if not (work / "labelled" / "summary.json").exists():
            make_corpora(shared.resolve() / "data", work)
        trained = train(
            [work / "labelled"],
            work / "model",
            exclude=[work / "unheard"],
            overrides=TRAINING + limit + args.set,
        )
        if not trained.finished:
            raise SystemExit(f"Stopped at step {trained.progress.step} of {trained.start.steps}")
        models = [BASE, str(work / "model")]
        evaluation = evaluate(models, [work / "unheard"], work / "evaluation")
    before, after = (evaluation.score(model, "unheard") for model in models)
    (corpus,), (test_set,) = trained.start.corpora, evaluation.test_sets
    report(
        {
            "train": {
                "clips": corpus.clips,
                "seconds": corpus.seconds,
                "steps": trained.start.steps,
            },
            "test": {"clips": test_set.utterances, "speakers": test_set.speakers},
            "before": {"wer": before.wer, "cer": before.cer},
            "after": {"wer": after.wer, "cer": after.cer},
            "cer_reduction": 1 - after.cer / before.cer,
            "waiting": trained.progress.totals.waiting,
        }
    )


if __name__ == "__main__":
    main()
