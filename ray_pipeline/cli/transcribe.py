"""`vorba transcribe`"""

import argparse
import contextlib
import json
import logging
import sys

from ray_pipeline.cli.options import add_set
from ray_pipeline.errors import UsageError, VorbaError

logger = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", metavar="AUDIO", help="files, folders or s3:// URIs")
    parser.add_argument("--model", required=True, help="a hub id, a model folder or a .nemo file")
    parser.add_argument(
        "--format",
        action="append",
        choices=("txt", "text", "json", "srt", "vtt"),
        metavar="txt|json|srt|vtt",
        help="repeat it for several (default: txt, a sentence a line)",
    )
    parser.add_argument("--out", metavar="DIR", help="write files there instead of printing")
    parser.add_argument("--language", default="ro", metavar="CODE", help="default: ro")
    add_set(parser)
    parser.epilog = "Settings for --set: reader.*, audio.* and resources.*"


def run(args: argparse.Namespace) -> None:
    from ray_pipeline.asr.subtitles import Format, render
    from ray_pipeline.cli.progress import progress_display
    from ray_pipeline.flow import transcribe as flow
    from ray_pipeline.flow.one_model import use_worker_allocator
    from ray_pipeline.recipes.loading import with_overrides
    from ray_pipeline.storage import Location

    formats = sorted({Format(name.replace("text", "txt")) for name in args.format or ["txt"]})
    overrides = [f"language={json.dumps(args.language)}", *args.overrides]
    settings = with_overrides(flow.TranscriptionSettings(), overrides)
    recordings = flow.list_audio(args.audio)
    has_several = sum(not row.reason for row in recordings) > 1
    if not args.out and (len(formats) > 1 or (has_several and formats[0] in ("srt", "vtt"))):
        raise UsageError("that makes several files: give --out DIR")
    stems = flow.output_stems(recordings, Location.of(args.out), formats) if args.out else None

    use_worker_allocator()
    done = 0
    # A progress bar would take over what is printed, unless that goes to a terminal too.
    has_bar = bool(args.out) or sys.stdout.isatty() or not sys.stderr.isatty()
    with progress_display() if has_bar else contextlib.nullcontext() as show:
        for transcript in flow.transcribe(recordings, args.model, settings, on_progress=show):
            for problem in filter(None, (transcript.failure, *transcript.warnings)):
                logger.warning("%s: %s", transcript.audio, problem)
            if transcript.failure:
                continue
            done += 1
            if stems is not None:
                flow.write_transcript(transcript, stems[transcript.audio], formats)
                continue
            if has_several and formats == [Format.TXT]:
                print(f"==> {transcript.audio} <==")
            print(render(transcript, formats[0]), end="", flush=True)
    if not done:
        raise VorbaError("no file could be read")
    if args.out:
        logger.info("Transcribed %d of %d files into %s", done, len(recordings), args.out)
