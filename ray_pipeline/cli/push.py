"""`vorba push`"""

import argparse

from ray_pipeline.corpus.hub import push


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", help="a published corpus or a trained model")
    parser.add_argument("repository", metavar="REPO", help="its name on the hub, as OWNER/NAME")
    parser.add_argument(
        "--public", action="store_true", help="let everyone see it (default: private)"
    )


def run(args: argparse.Namespace) -> None:
    print(push(args.folder, args.repository, public=args.public))
