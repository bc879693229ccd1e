"""For the commands that take a build recipe or a training recipe alike."""

from collections.abc import Sequence

from ray_pipeline.errors import UsageError
from ray_pipeline.recipes.loading import with_overrides
from ray_pipeline.recipes.recipe import Recipe, load_recipe
from ray_pipeline.training.settings import TrainRecipe, load_train_recipe


def load_any_recipe(name_or_file: str, overrides: Sequence[str] = ()) -> Recipe | TrainRecipe:
    recipe: Recipe | TrainRecipe
    try:
        recipe = load_recipe(name_or_file)
    except UsageError as as_build:
        try:
            recipe = load_train_recipe(name_or_file)
        except UsageError as as_training:
            if str(as_build) == str(as_training):
                raise
            raise UsageError(f"for a build, {as_build}. For training, {as_training}") from None
    return with_overrides(recipe, overrides)
