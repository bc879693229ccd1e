"""`vorba import`"""

import argparse
import json

from ray_pipeline.cli.options import add_set
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.sources.labelled.settings import DEFAULT_VALIDATOR


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a CSV, TSV, NeMo JSON Lines or Parquet file; a Common Voice or Hugging Face folder; "
        "a hub data set id; or a folder of audio beside .txt files",
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="the corpus to make or add to")
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="NAME=HEADER",
        help="the table's header for audio, text, speaker, gender, split, licence, start or end",
    )
    parser.add_argument("--config", metavar="NAME", help="a hub data set's configuration")
    split = parser.add_mutually_exclusive_group()
    split.add_argument(
        "--split", choices=("train", "validation", "test"), help="put every clip in this split"
    )
    split.add_argument(
        "--test",
        action="store_const",
        const="test",
        dest="split",
        help="mark the whole corpus as test, which is never filtered",
    )
    parser.add_argument(
        "--speaker-from-folder", action="store_true", help="a file's folder names its speaker"
    )
    parser.add_argument(
        "--validate",
        nargs="?",
        const=DEFAULT_VALIDATOR,
        metavar="MODEL",
        help=f"compare each label with a reader's text (default: {DEFAULT_VALIDATOR})",
    )
    parser.add_argument(
        "--prune", action="store_true", help="drop what other sources brought into DIR before"
    )
    add_set(parser)


def run(args: argparse.Namespace) -> None:
    from ray_pipeline.cli.funnel import print_summary
    from ray_pipeline.cli.progress import progress_display
    from ray_pipeline.flow.importing import import_corpus
    from ray_pipeline.flow.one_model import use_worker_allocator
    from ray_pipeline.storage import Location

    chosen = {
        "source.config": args.config,
        "source.split": args.split,
        "source.speaker_from_folder": args.speaker_from_folder,
        "validator.model": args.validate,
    }
    for mapping in args.column:
        name, _, header = mapping.partition("=")
        if not header.strip():
            raise UsageError(f"--column {mapping}: write it as NAME=HEADER, such as text=sentence")
        chosen[f"source.columns.{name.strip().lower()}"] = header
    flags = [f"{k}={json.dumps(value, ensure_ascii=False)}" for k, value in chosen.items() if value]
    use_worker_allocator()
    with progress_display() as show:
        summary = import_corpus(
            args.sources,
            args.out,
            overrides=[*flags, *args.overrides],
            prune=args.prune,
            on_progress=show,
        )
    print_summary(summary, Location.of(args.out))
    if summary.failure:
        raise VorbaError(summary.failure)
