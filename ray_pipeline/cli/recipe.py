"""`vorba recipe`."""

import argparse

from ray_pipeline.cli.options import add_set


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name",
        metavar="NAME|FILE",
        help="default, laptop, parliament, audiobook, xlsr, fastconformer, or a YAML file",
    )
    add_set(parser)


def run(args: argparse.Namespace) -> None:
    from ray_pipeline.flow.any_recipe import load_any_recipe
    from ray_pipeline.recipes.loading import commented_yaml

    print(commented_yaml(load_any_recipe(args.name, args.overrides)), end="")
