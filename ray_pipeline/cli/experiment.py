"""The command line of jobs/experiment.py."""

import argparse
from pathlib import PurePosixPath
from typing import Any

from ray_pipeline.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    setting: dict[str, Any] = {"action": "append", "default": [], "metavar": "KEY=VALUE"}
    add = parser.add_argument
    add("--labelled", **several, required=True, metavar="DIR", help="corpora with trusted labels")
    add("--audio", **several, required=True, metavar="SOURCE", help="what `vorba build` takes")
    add("--test", **several, metavar="DIR", help="more corpora to score on, and never to train on")
    add("--out", required=True, metavar="DIR", help="for the models, the new corpus and the grid")
    add(
        "--train-recipe",
        **several,
        metavar="NAME|FILE",
        help="the first one labels the audio (default: xlsr fastconformer)",
    )
    add("--build-recipe", default="parliament", metavar="NAME|FILE", help="default: parliament")
    add("--crawled-weight", type=float, default=1.0, help="passes over the new corpus an epoch")
    add("--set", **setting, dest="overrides", help="change a setting of every training recipe")
    add("--build-set", **setting, help="change a setting of the build recipe")


def run(args: argparse.Namespace) -> None:
    from ray_pipeline.cli.progress import progress_display
    from ray_pipeline.flow.experiment import run_experiment
    from ray_pipeline.recipes.recipe import load_recipe
    from ray_pipeline.scoring.tables import as_text, grid_tables
    from ray_pipeline.training.settings import load_train_recipe

    given = args.train_recipe or ["xlsr", "fastconformer"]
    recipes = {PurePosixPath(each).stem: load_train_recipe(each, args.overrides) for each in given}
    if len(recipes) < len(given):
        raise UsageError("--train-recipe: each needs a name of its own, which its models take")
    with progress_display() as show:
        evaluation = run_experiment(
            args.labelled,
            args.audio,
            args.out,
            recipes,
            load_recipe(args.build_recipe, args.build_set),
            tests=args.test,
            crawled_weight=args.crawled_weight,
            on_progress=show,
        )
    print(as_text(grid_tables(evaluation)), end="")
