"""`vorba doctor`."""

import argparse

from ray_pipeline.cli.options import add_recipe
from ray_pipeline.errors import VorbaError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SOURCE", help="inputs to look for")
    parser.add_argument("--out", metavar="DIR", help="a folder, or s3://..., to try writing to")
    add_recipe(parser)
    parser.add_argument(
        "--load-models",
        action="store_true",
        help="also fetch the recipe's models to every node, and run them there",
    )


def run(args: argparse.Namespace) -> None:
    from ray_pipeline.flow.doctor import diagnose

    findings = diagnose(
        args.recipe,
        args.overrides,
        sources=args.sources,
        out=args.out,
        load_models=args.load_models,
    )
    failed = []
    for finding in findings:
        print(f"{finding.status:<8} {finding.subject:<16} {finding.detail}", flush=True)
        if finding.status == "failed":
            failed.append(finding.subject)
    if failed:
        raise VorbaError(f"failed: {', '.join(dict.fromkeys(failed))}")
