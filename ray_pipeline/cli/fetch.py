"""`vorba fetch`."""

import argparse

from ray_pipeline.cli.options import add_recipe


def configure(parser: argparse.ArgumentParser) -> None:
    add_recipe(parser)
    parser.add_argument("--out", required=True, metavar="URI", help="a folder, or s3://...")
    parser.add_argument(
        "--mounted-at",
        metavar="PATH",
        help="where the workers will find the folder, if you are going to move it",
    )


def run(args: argparse.Namespace) -> None:
    from ray_pipeline.flow.any_recipe import load_any_recipe
    from ray_pipeline.flow.fetch import fetch

    recipe = load_any_recipe(args.recipe, args.overrides)
    print(f"Use these models with: --recipe {fetch(recipe, args.out, mounted_at=args.mounted_at)}")
