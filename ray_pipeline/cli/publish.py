"""`vorba publish`"""

import argparse

from ray_pipeline.cli.funnel import print_summary
from ray_pipeline.cli.options import add_set
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.publish import publish
from ray_pipeline.storage import Location


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="DIR", type=Location.of, help="a built corpus")
    add_set(parser)
    parser.add_argument(
        "--reset", action="store_true", help="forget the settings given to earlier publishes"
    )


def run(args: argparse.Namespace) -> None:
    summary = publish(args.corpus, args.overrides, reset=args.reset)
    print_summary(summary, args.corpus)
    if summary.failure:
        raise VorbaError(summary.failure)
