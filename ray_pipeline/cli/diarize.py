"""`vorba diarize`"""

import argparse
import json
import logging

from ray_pipeline.cli.options import add_set
from ray_pipeline.errors import VorbaError

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", metavar="AUDIO", help="files, folders or s3:// URIs")
    parser.add_argument("--out", required=True, metavar="DIR", help="gets an .rttm for each file")
    parser.add_argument("--model", help="a pyannote pipeline, by hub id or folder")
    parser.add_argument(
        "--link", action="store_true", help="give a speaker the same label in every file"
    )
    add_set(parser)
    parser.epilog = "Settings for --set: diarization.*, speakers.*, audio.* and resources.*"


def run(args: argparse.Namespace) -> None:
    from ray_pipeline.cli.progress import progress_display
    from ray_pipeline.flow.diarize import DiarizeSettings, diarize
    from ray_pipeline.flow.one_model import use_worker_allocator
    from ray_pipeline.recipes.loading import with_overrides

    model = [f"diarization.model={json.dumps(args.model)}"] if args.model else []
    settings = with_overrides(DiarizeSettings(), [*model, *args.overrides])
    use_worker_allocator()
    with progress_display() as show:
        results = diarize(args.audio, args.out, settings, link=args.link, on_progress=show)
    done = sum(result.failure is None for result in results)
    if not done:
        raise VorbaError("no file could be read")
    logger.info("Diarized %d of %d files into %s", done, len(results), args.out)
