"""`vorba export`"""

import argparse
from typing import Any

from ray_pipeline.cli.options import add_set
from ray_pipeline.corpus.export import export
from ray_pipeline.corpus.schema import SPLITS
from ray_pipeline.corpus.settings import FORMATS, ExportSettings
from ray_pipeline.corpus.wording import counted, span
from ray_pipeline.recipes.loading import validated, with_overrides


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("corpus", metavar="DIR", help="a published corpus")
    add("--format", required=True, choices=FORMATS)
    add("--out", required=True, metavar="DIR", help="a new folder, or an earlier export")
    add("--split", dest="splits", choices=SPLITS, help="default: all", **several)
    add("--speaker", dest="speakers", metavar="NAME", help="default: all", **several)
    add("--sample-rate", type=int, metavar="HZ", help="default: as stored")
    add("--loudness", dest="loudness_lufs", type=float, metavar="LUFS", help="of each clip")
    add(
        "--min-bandwidth",
        dest="min_bandwidth_hz",
        type=float,
        metavar="HZ",
        help="leave out upsampled audio",
    )
    add("--audio", choices=("wav", "flac"), help="default: wav for nemo and ljspeech")
    add("--text", choices=("written", "normalized"), help="the main text (default: written)")
    add_set(parser)


def run(args: argparse.Namespace) -> None:
    given = {
        k: v for k, v in vars(args).items() if k in ExportSettings.model_fields and v is not None
    }
    settings = with_overrides(validated(ExportSettings, given, "options"), args.overrides)
    for split, amount in export(args.corpus, args.out, settings).items():
        print(f"{split}: {counted(amount.count, 'clip')}, {span(amount.seconds)}")
    print(f"Written to {args.out}")
