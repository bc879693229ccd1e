"""`vorba build`."""

import argparse
import re

from ray_pipeline.cli.options import add_recipe
from ray_pipeline.errors import UsageError, VorbaError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", metavar="SOURCE", help="a file, a folder, a manifest or a URL"
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="a folder, or s3://...")
    add_recipe(parser)
    parser.add_argument(
        "--prune",
        action="store_true",
        help="drop the clips of earlier inputs that are not among the sources any more",
    )
    parser.add_argument(
        "--sample",
        type=_duration_s,
        metavar="2h",
        help="process only this much, spread over the inputs, and project the whole job",
    )


def _duration_s(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(h|min|m|s)", text)
    if not match or not float(match[1]):
        raise argparse.ArgumentTypeError(f"{text!r} is not a length such as 2h, 30m or 90s")
    return float(match[1]) * {"h": 3600, "m": 60, "s": 1}[match[2][0]]


def run(args: argparse.Namespace) -> None:
    if args.sample and args.prune:
        raise UsageError("--prune needs a full build; leave out --sample")
    (_sample if args.sample else _build)(args)


def _sample(args: argparse.Namespace) -> None:
    from ray_pipeline.cli.progress import progress_display
    from ray_pipeline.corpus.wording import span
    from ray_pipeline.flow.sample import sample

    with progress_display() as show:
        whole = sample(
            args.sources,
            args.out,
            args.recipe,
            seconds=args.sample,
            overrides=args.overrides,
            on_progress=show,
        )
    print(
        f"Projected from a sample of {span(whole.sampled_s)}, which the full build will reuse:",
        f"  Input        {span(whole.input_s)}",
        f"  Kept         {span(whole.kept_s)}, before duplicates and speakers are judged",
        f"  Device time  {span(whole.device_s)}, or {whole.input_s / whole.device_s:,.1f} "
        "audio hours per device hour",
        f"  Wall time    {span(whole.wall_s)} on {whole.hardware}",
        f"  Storage      {whole.corpus_gb:,.2f} GB of corpus, {whole.work_gb:,.2f} GB in work/",
        sep="\n",
    )


def _build(args: argparse.Namespace) -> None:
    from ray_pipeline.cli.funnel import print_summary
    from ray_pipeline.cli.progress import progress_display
    from ray_pipeline.flow.build import build
    from ray_pipeline.storage import Location

    with progress_display() as show:
        summary = build(
            args.sources,
            args.out,
            args.recipe,
            prune=args.prune,
            overrides=args.overrides,
            on_progress=show,
        )
    print_summary(summary, Location.of(args.out))
    if summary.failure:
        raise VorbaError(summary.failure)
