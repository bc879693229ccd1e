"""`vorba evaluate`"""

import argparse
import json
import logging
from typing import Any

from ray_pipeline.cli.options import add_set
from ray_pipeline.errors import UsageError

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    grid = parser.add_argument_group("models on corpora")
    grid.add_argument("--model", **several, help="a hub id, a model folder or a .nemo file")
    grid.add_argument("--corpus", **several, metavar="DIR", help="a built or imported corpus")
    grid.add_argument("--out", metavar="DIR", help="for the grid and each utterance's output")
    grid.add_argument(
        "--split", choices=("train", "validation", "test"), help="what to score (default: test)"
    )
    grid.add_argument(
        "--joint",
        action="append",
        default=[],
        metavar="A,B",
        help="also score these corpora as one set; name them by folder name or path",
    )
    files = parser.add_argument_group("one text file against another")
    files.add_argument("--reference", metavar="FILE", help="what was said, an utterance a line")
    files.add_argument("--hypothesis", metavar="FILE", help="what was heard, line for line")
    parser.add_argument("--language", metavar="CODE", help="default: the corpus's own, or ro")
    parser.add_argument(
        "--strict", action="store_true", help="allow one form per number, and drop hyphens"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, with rates as fractions")
    add_set(parser)
    parser.epilog = "Settings for --set: resamples, seed, confusions, reader.* and resources.*"


def run(args: argparse.Namespace) -> None:
    flags = {"language": args.language, "strict": args.strict}
    overrides = [f"{key}={json.dumps(value)}" for key, value in flags.items() if value]
    on_corpora = args.model or args.corpus or args.out or args.joint or args.split
    if args.reference and args.hypothesis and not on_corpora:
        _score_files(args, overrides + args.overrides)
    elif args.model and args.corpus and args.out and not (args.reference or args.hypothesis):
        _score_models(args, overrides + args.overrides)
    else:
        raise UsageError("give either --model, --corpus and --out, or --reference and --hypothesis")


def _score_files(args: argparse.Namespace, overrides: list[str]) -> None:
    from ray_pipeline.recipes.loading import with_overrides
    from ray_pipeline.scoring.files import score_files
    from ray_pipeline.scoring.grid import as_json
    from ray_pipeline.scoring.settings import ScoringSettings
    from ray_pipeline.scoring.tables import as_text, score_tables

    settings = with_overrides(ScoringSettings(), overrides)
    score = score_files(args.reference, args.hypothesis, settings)
    print(as_json(score) if args.json else as_text(score_tables(score)), end="")


def _score_models(args: argparse.Namespace, overrides: list[str]) -> None:
    from ray_pipeline.cli.progress import progress_display
    from ray_pipeline.flow.evaluate import evaluate
    from ray_pipeline.flow.one_model import use_worker_allocator
    from ray_pipeline.recipes.loading import with_overrides
    from ray_pipeline.scoring.grid import as_json
    from ray_pipeline.scoring.settings import EvaluationSettings
    from ray_pipeline.scoring.tables import as_text, grid_tables
    from ray_pipeline.storage import Location

    use_worker_allocator()
    with progress_display() as show:
        evaluation = evaluate(
            args.model,
            args.corpus,
            args.out,
            split=args.split or "test",
            joint=[[name.strip() for name in names.split(",")] for names in args.joint],
            settings=with_overrides(EvaluationSettings(), overrides),
            on_progress=show,
        )
    print(as_json(evaluation) if args.json else as_text(grid_tables(evaluation)), end="")
    logger.info("Errors by kind and by speaker: %s", Location.of(args.out) / "evaluation.md")
