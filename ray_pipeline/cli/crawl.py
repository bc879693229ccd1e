"""`vorba crawl`"""

import argparse
from datetime import date

from ray_pipeline.cli.options import add_set
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.recipes.loading import with_overrides
from ray_pipeline.sources.cdep.settings import BASE_URL, CrawlSettings


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("site", choices=["cdep"], help="the Chamber of Deputies' stenogram archive")
    for option, name in (("--from", "first"), ("--to", "last")):
        parser.add_argument(
            option,
            dest=name,
            type=_day,
            required=True,
            metavar="DATE",
            help=f"the {name} day, as YYYY-MM-DD",
        )
    parser.add_argument("--out", metavar="FILE", help="the manifest to write, as JSON Lines")
    parser.add_argument(
        "--base-url", default=BASE_URL, metavar="URL", help=f"the site (default: {BASE_URL})"
    )
    parser.add_argument(
        "--check",
        action="store_true",
        help="try one sitting through to decoded audio, and write nothing",
    )
    add_set(parser)


def run(args: argparse.Namespace) -> None:
    from ray_pipeline.flow.crawl import check_cdep, crawl_cdep

    settings = with_overrides(CrawlSettings(), args.overrides)
    if args.check:
        checked = check_cdep(args.first, args.last, base_url=args.base_url, settings=settings)
        print(
            f"Sitting {checked.entry.sitting} works: {len(checked.entry.speeches)} speeches, "
            f"{checked.decoded_s:.0f} s of audio decoded, {checked.speech_s:.0f} s of it speech."
        )
        for warning in checked.warnings:
            print(f"Warning: {warning}")
        return
    if not args.out:
        raise UsageError("give --out FILE, or --check")
    found = crawl_cdep(args.first, args.last, args.out, base_url=args.base_url, settings=settings)
    print(
        f"{found.manifest}: {found.recordings} recordings with {found.speeches} speeches; "
        f"{found.without_media} sittings without media, listed with the reason."
    )
    if found.to_retry:
        raise VorbaError(f"the site failed on {found.to_retry} rows; the same command retries them")


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date such as 2024-03-25") from None
