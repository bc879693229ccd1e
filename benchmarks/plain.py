"""A build's own functions with no Ray, a piece at a time.

It takes a recipe as JSON and a corpus whose inventory it reads. With no corpus, it only loads
the models and runs each once.
"""

import os
import sys

from ray_pipeline.audio.pieces import read_pieces
from ray_pipeline.corpus.store import WorkStore
from ray_pipeline.errors import VorbaError
from ray_pipeline.flow.plan import MOST_THREADS
from ray_pipeline.flow.stages import finish, harmless_piece, load_stage, model_stages
from ray_pipeline.recipes.recipe import Recipe
from ray_pipeline.records import Piece
from ray_pipeline.storage import Location


def main(recipe_json: str, corpus: str | None = None) -> None:
    recipe = Recipe.model_validate_json(recipe_json)
    threads = min(MOST_THREADS, len(os.sched_getaffinity(0)))
    stages = [load_stage(name, recipe, threads) for name in model_stages(recipe)]
    if not corpus:
        for stage in stages:
            stage([harmless_piece()])
        return
    store = WorkStore(Location.of(corpus), "plain")
    for recording in (row for row in store.load_inventory() if not row.reason):
        for piece in read_pieces(recording, recipe.audio):
            if isinstance(piece, Piece):
                pieces = [piece]
                for stage in stages:
                    pieces = stage(pieces)
                store.commit(finish(pieces[0], recipe))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except VorbaError as error:
        sys.exit(str(error))
