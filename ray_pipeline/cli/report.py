"""`vorba report`"""

import argparse

from ray_pipeline.corpus.report.page import write_report
from ray_pipeline.storage import Location


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("corpus", metavar="DIR", help="a published corpus")
    parser.add_argument(
        "--out", metavar="FILE", type=Location.of, help="where to write (default: DIR/report.html)"
    )


def run(args: argparse.Namespace) -> None:
    print(write_report(args.corpus, args.out))
