"""`vorba k8s submit|status`."""

import argparse
import functools
import os
import sys
from collections.abc import Sequence
from typing import Any

import yaml

from ray_pipeline.cli import main
from ray_pipeline.cluster.kuberay.client import JobState, KubeRay
from ray_pipeline.cluster.kuberay.entrypoint import COMMANDS, SCRIPTS
from ray_pipeline.cluster.kuberay.rayjob import make_rayjob
from ray_pipeline.cluster.kuberay.settings import DEFAULT_NAMESPACE, VOLUME_PATH, Submission
from ray_pipeline.errors import UsageError, VorbaError
from ray_pipeline.recipes.loading import validated
from ray_pipeline.recipes.recipe import load_recipe
from ray_pipeline.storage import Location
from ray_pipeline.training.settings import load_train_recipe

# Setting: what argparse needs for its option. Help and defaults come from the setting.
_OPTIONS: dict[str, dict[str, Any]] = {
    "image": {},
    "cpu_image": {"metavar": "IMAGE"},
    "name": {},
    "gpus": {"metavar": "N"},
    "gpus_per_worker": {"metavar": "N"},
    "gpu_nodes": {"metavar": "KEY=VALUE", "action": "append"},
    "cpu_workers": {"metavar": "N"},
    "head_memory_gb": {"metavar": "N"},
    "spot": {"action": "store_true"},
    "service_account": {"metavar": "NAME"},
    "secrets": {"metavar": "NAME", "action": "append"},
    "pull_secrets": {"metavar": "NAME", "action": "append"},
    "s3_endpoint": {"metavar": "URL"},
    "volume": {"metavar": "CLAIM"},
    "retries": {"metavar": "N"},
    "deadline_hours": {"metavar": "H"},
}
_PATH_ARGUMENTS = ("sources", "source", "audio", "corpus", "labelled", "test", "exclude", "out")


def configure(parser: argparse.ArgumentParser) -> None:
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="submit|status")
    submit = verbs.add_parser(
        "submit",
        help="run a job on a cluster of its own",
        usage="%(prog)s --image IMAGE [options] JOB [ARGUMENT...]",
        epilog="These options may also follow the job's arguments, up to a `--`.",
        allow_abbrev=False,
    )
    _add_submit_options(submit)
    submit.add_argument(
        "job",
        nargs=argparse.REMAINDER,
        metavar="JOB",
        help=f"one of {', '.join((*SCRIPTS, *COMMANDS))}, and its own arguments",
    )
    status = verbs.add_parser("status", help="list the jobs, or show one")
    status.add_argument("name", nargs="?", metavar="NAME", help="a RayJob")
    _add_shared_options(status)


def run(args: argparse.Namespace) -> None:
    if args.verb == "submit":
        _submit(args)
    elif args.name and args.follow:
        _follow(KubeRay(args.namespace, args.context), args.name)
    elif args.follow:
        raise UsageError("--follow needs a job's name")
    else:
        _status(KubeRay(args.namespace, args.context), args.name)


def _add_shared_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", "-n", default=DEFAULT_NAMESPACE, help="default: %(default)s")
    parser.add_argument("--context", help="a context of the kubeconfig; default: its current one")
    parser.add_argument(
        "--follow", action="store_true", help="print the job's log, and fail if the job does"
    )


def _add_submit_options(parser: argparse.ArgumentParser) -> None:
    _add_shared_options(parser)
    parser.add_argument("--dry-run", action="store_true", help="print the RayJob and send nothing")
    for name, option in _OPTIONS.items():
        field = Submission.model_fields[name]
        summary = (field.description or "").removesuffix(".")
        default = f" (default: {field.default})" if type(field.default) is int else ""
        flag = name.removesuffix("s") if option.get("action") == "append" else name
        parser.add_argument(
            f"--{flag.replace('_', '-')}",
            dest=name,
            help=(summary if summary[1].isupper() else summary[0].lower() + summary[1:]) + default,
            **option,
        )


def _submit(args: argparse.Namespace) -> None:
    words = _take_late_options(args)
    if not words:
        raise UsageError(f"name a job: {', '.join(SCRIPTS)}, or another command")
    given = {name: getattr(args, name) for name in _OPTIONS if getattr(args, name) is not None}
    given["gpu_nodes"] = dict(label.partition("=")[::2] for label in args.gpu_nodes or ())
    if "image" not in given:
        raise UsageError("--image is required: build one from docker/ and push it")
    submission = validated(Submission, given | {"namespace": args.namespace}, "submit")
    rayjob = make_rayjob(words[0], words[1:], submission)
    if words[0] in main.COMMANDS:  # a mistake shows now, and not once a cluster has started
        _check_job(main.parse(words), has_volume=bool(submission.volume))
    if args.dry_run:
        yaml.safe_dump(rayjob, sys.stdout, sort_keys=False, allow_unicode=True, width=sys.maxsize)
        return
    kuberay = KubeRay(submission.namespace, args.context)
    name = kuberay.submit(rayjob).name
    print(name, flush=True)
    if args.follow:
        _follow(kuberay, name)


def _take_late_options(args: argparse.Namespace) -> list[str]:
    """Move this command's options from among the job's arguments to `args`; return the rest."""
    end = args.job.index("--") if "--" in args.job else len(args.job)
    late = argparse.ArgumentParser("vorba k8s submit", add_help=False, allow_abbrev=False)
    _add_submit_options(late)
    _, words = late.parse_known_args(args.job[:end], args)
    return [*words, *args.job[end + 1 :]]


def _check_job(job: argparse.Namespace, *, has_volume: bool) -> None:
    def is_in_pods(path: str) -> bool:
        place = Location.of(path)
        on_volume = os.path.isabs(path) and f"{place}/".startswith(f"{VOLUME_PATH}/")
        return not place.is_local or (has_volume and on_volume)

    for argument in _PATH_ARGUMENTS:
        value = getattr(job, argument, None) or []
        for path in map(str, value if isinstance(value, list) else [value]):
            if not is_in_pods(path):
                raise UsageError(
                    f"{path} is a local path, which the pods cannot see or would lose: use s3://, "
                    f"or --volume CLAIM and a path under {VOLUME_PATH}"
                )
    load = {"build": load_recipe, "train": load_train_recipe}.get(job.command)
    if load and not is_in_pods(job.recipe):
        load(job.recipe, job.overrides)


def _follow(kuberay: KubeRay, name: str) -> None:
    job = kuberay.follow(name, functools.partial(print, flush=True))
    if not job.has_succeeded:
        raise VorbaError(f"{name} did not succeed: {job.message or job.job_status or job.phase}")


def _status(kuberay: KubeRay, name: str | None) -> None:
    jobs = [kuberay.job(name)] if name else kuberay.jobs()
    if not jobs:
        print(f"No jobs in the namespace {kuberay.namespace}.")
        return
    _print_table(jobs)
    if name:
        for line in filter(None, (jobs[0].message, *kuberay.obstacles(jobs[0]))):
            print(line)


def _print_table(jobs: Sequence[JobState]) -> None:
    rows = [("NAME", "PHASE", "JOB", "FAILED ATTEMPTS", "CREATED")] + [
        (job.name, job.phase, job.job_status or "-", str(job.failed_attempts), job.created)
        for job in jobs
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
