"""Options that several commands share."""

import argparse


def add_set(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        action="append",
        default=[],
        dest="overrides",
        metavar="KEY=VALUE",
        help="change one setting; `vorba recipe NAME` lists them",
    )


def add_recipe(parser: argparse.ArgumentParser, default: str = "default") -> None:
    parser.add_argument(
        "--recipe",
        default=default,
        metavar="NAME|FILE",
        help=f"a built-in recipe or a YAML file (default: {default})",
    )
    add_set(parser)
