"""`vorba train`"""

import argparse

from ray_pipeline.cli.options import add_recipe


def configure(parser: argparse.ArgumentParser) -> None:
    add_recipe(parser, default="xlsr")
    parser.add_argument(
        "--corpus",
        required=True,
        nargs="+",
        action="extend",
        metavar="DIR",
        help="corpora whose train splits are learned; data.weights mixes them",
    )
    parser.add_argument(
        "--exclude",
        default=[],
        nargs="+",
        action="extend",
        metavar="DIR",
        help="corpora, such as test sets, whose transcripts must not be learned",
    )
    parser.add_argument(
        "--out", required=True, metavar="DIR", help="the model's folder; a run in it is continued"
    )


def run(args: argparse.Namespace) -> None:
    from ray_pipeline.corpus.wording import span
    from ray_pipeline.training.job import train

    trained = train(
        args.corpus, args.out, args.recipe, exclude=args.exclude, overrides=args.overrides
    )
    progress, totals = trained.progress, trained.progress.totals
    print(
        f"Trained {progress.step:,} of {trained.start.steps:,} steps in {span(totals.training_s)}: "
        f"{totals.speed:,.1f} audio s/s, padding {totals.padding:.1%}, "
        f"waiting for data {totals.waiting:.1%}"
    )
    if progress.skipped_steps:
        print(f"{progress.skipped_steps:,} step(s) were skipped, as their gradient was not finite")
    if best := progress.best:
        print(f"Best at step {best.step:,}: validation WER {best.wer:.1%}, CER {best.cer:.1%}")
    if not trained.finished:
        print("Stopped at run.max_hours; the same command continues")
    print(f"The model is in {args.out}")
