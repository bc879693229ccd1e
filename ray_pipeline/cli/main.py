"""The `vorba` command. Only the module of the command that was called is imported."""

import argparse
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ray_pipeline.errors import VorbaError

# Command: (module in this package, help). A module has configure(parser) and run(args).
COMMANDS = {
    "build": ("build", "turn raw audio into a validated corpus"),
    "publish": ("publish", "apply new thresholds and splits, with no model loaded"),
    "report": ("report", "write a corpus's report.html"),
    "export": ("export", "write a corpus as NeMo, Lhotse, audiofolder or LJSpeech"),
    "push": ("push", "upload a corpus or a model to the Hugging Face hub"),
    "import": ("import_corpus", "bring in a corpus that already has labels"),
    "crawl": ("crawl", "list the parliament's recordings in a manifest"),
    "transcribe": ("transcribe", "write text or subtitles for audio files"),
    "diarize": ("diarize", "write who spoke when, as RTTM"),
    "normalize": ("normalize", "normalise text from standard input, line by line"),
    "train": ("train", "fine-tune XLS-R or FastConformer on corpora"),
    "evaluate": ("evaluate", "score models on corpora, or one text file against another"),
    "experiment": ("experiment", "train, label a crawl, train on both, and score"),
    "k8s": ("k8s", "submit a job to KubeRay, or show its status"),
    "recipe": ("recipe", "print every setting of a recipe"),
    "fetch": ("fetch", "save a recipe's models for use offline"),
    "doctor": ("doctor", "check this machine or cluster before a long job"),
}
INTERRUPTED, BROKEN_PIPE = 130, 141  # as a shell reports SIGINT and SIGPIPE


def parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="vorba", description="From raw recordings to a speech corpus and a recogniser."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv and argv[0] == name:
            module = importlib.import_module(f"ray_pipeline.cli.{module_name}")
            module.configure(command)
            command.add_argument(
                "--verbose", action="store_true", help="show Ray's and the libraries' output"
            )
            command.set_defaults(run=module.run)
    return parser.parse_args(argv)


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Whatever the locale, Romanian must print, and so must a file name that is not UTF-8.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    _log_to_stderr(args.verbose)
    try:
        return int(args.run(args) or 0)
    except BrokenPipeError:  # as under `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE  # never 0: a command's failure is told after its results
    except (VorbaError, OSError) as error:
        if args.verbose:
            logging.getLogger("ray_pipeline").exception("failed")
        print(f"vorba {args.command}: {error}", file=sys.stderr)
        return error.exit_status if isinstance(error, VorbaError) else 1
    except KeyboardInterrupt:
        print(f"vorba {args.command}: interrupted", file=sys.stderr)
        return INTERRUPTED


def _log_to_stderr(verbose: bool) -> None:
    """Modules tell the user things through `logging`; DEBUG also lets library output through."""
    logger = logging.getLogger("ray_pipeline")
    logger.handlers = [logging.StreamHandler(sys.stderr)]
    logger.propagate = False
    logger.setLevel(logging.DEBUG if verbose else logging.INFO)


def entry_point() -> NoReturn:
    sys.exit(main())
