"""`vorba normalize`"""

import argparse
import io
import sys

from ray_pipeline.errors import UsageError
from ray_pipeline.text.normalize import normalize


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--language",
        default="ro",
        metavar="CODE",
        help="ro and en get their numbers written out; others keep digits (default: ro)",
    )


def run(args: argparse.Namespace) -> None:
    for stream in (sys.stdin, sys.stdout):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="strict", newline=None)
    try:
        for number, line in enumerate(sys.stdin, start=1):
            if "\0" in line:
                raise UsageError(f"line {number} holds a NUL byte: the input is not UTF-8 text")
            print(normalize(line, args.language))
    except UnicodeError:
        raise UsageError("standard input is not UTF-8 text; convert it with iconv") from None
