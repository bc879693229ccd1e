"""The paper's experiment: train on labelled speech, label the crawl, train on both, and score.

Every stage resumes by itself, so running the experiment again does only what is left.
"""

import json
import logging
from collections.abc import Mapping, Sequence

from ray_pipeline.cluster.session import ray_session
from ray_pipeline.corpus.reading import open_corpus
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.flow.build import build
from ray_pipeline.flow.evaluate import evaluate
from ray_pipeline.flow.inputs import list_sources
from ray_pipeline.flow.progress import OnProgress
from ray_pipeline.recipes.loading import with_overrides
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.scoring.grid import Evaluation
from ray_pipeline.speakers.stage import check_speaker_models
from ray_pipeline.storage import Location
from ray_pipeline.training.families import find_base
from ray_pipeline.training.job import Where, train
from ray_pipeline.training.settings import TrainRecipe

logger = logging.getLogger(__name__)


def run_experiment(
    labelled: Sequence[Where],
    audio: Sequence[Where],
    out: Where,
    train_recipes: Mapping[str, TrainRecipe],
    build_recipe: Recipe,
    *,
    tests: Sequence[Where] = (),
    crawled_weight: float = 1.0,
    on_progress: OnProgress | None = None,
) -> Evaluation:
    """Train each named recipe twice. The first recipe's first model labels `audio`.

    The grid has a column for the test split of every corpus, and one for those of the labelled
    and the crawled corpora together. No transcript of `tests` is trained on.
    """
    if not train_recipes or not 0 < crawled_weight <= 100:
        raise UsageError("an experiment needs a training recipe, and a weight over 0 and up to 100")
    for corpus in map(open_corpus, [*labelled, *tests]):  # now, rather than after days of training
        if "test" not in corpus.splits:
            raise UsageError(f"{corpus.location} has no test split to score the models on")
    for recipe in train_recipes.values():
        find_base(recipe.model)
    folder = Location.of(out)
    crawled = folder / "crawled"
    if not crawled.exists():
        check_speaker_models(build_recipe.diarization)
        if not list_sources([str(source) for source in audio], crawled, []):
            raise UsageError(f"there is no file in {', '.join(map(str, audio))}")
    with ray_session():
        models = [
            _train(labelled, folder / f"{name}-labelled", recipe, tests)
            for name, recipe in train_recipes.items()
        ]
        logger.info("Labelling the audio with %s", models[0])
        labeller = [f"transcriber.model={json.dumps(models[0].uri)}", "transcriber.revision=null"]
        recipe_of_crawl = with_overrides(build_recipe, labeller)
        summary = build(audio, crawled, recipe_of_crawl, on_progress=on_progress)
        if summary.failure:
            raise VorbaError(f"{crawled}: {summary.failure}")
        for name, recipe in train_recipes.items():
            weights = [*(recipe.data.weights or [1.0] * len(labelled)), crawled_weight]
            mixed = with_overrides(recipe, [f"data.weights={weights}"])
            models.append(_train([*labelled, crawled], folder / f"{name}-both", mixed, tests))
        joint = [Location.of(corpus).uri for corpus in labelled]
        joint += [crawled.uri] if "test" in summary.splits else []
        return evaluate(
            models,
            [*joint, *tests],
            folder / "evaluation",
            joint=[joint] if len(joint) > 1 else [],
            on_progress=on_progress,
        )


def _train(
    corpora: Sequence[Where], out: Location, recipe: TrainRecipe, tests: Sequence[Where]
) -> Location:
    logger.info("Training %s", out)
    if not train(corpora, out, recipe, exclude=tests).finished:
        raise VorbaError(f"{out} stopped at run.max_hours; run the experiment again to continue")
    return out
