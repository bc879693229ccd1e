"""`vorba build`."""

import argparse

from ray_pipeline.cli.options import add_recipe
from ray_pipeline.errors import VorbaError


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


def run(args: argparse.Namespace) -> None:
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
