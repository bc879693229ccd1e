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
    from ray_pipeline.recipes.loading import commented_yaml, recipe_names
    from ray_pipeline.recipes.recipe import load_recipe
    from ray_pipeline.training.settings import BUILT_IN, load_train_recipe

    load = load_train_recipe if args.name in recipe_names(BUILT_IN) else load_recipe
    print(commented_yaml(load(args.name, args.overrides)), end="")
