"""What can be checked of the images and their workflow with no Docker engine."""

import re
import subprocess
import tomllib

import pytest
import yaml

from ray_pipeline.cluster.environment import NO_TELEMETRY
from tests.cluster.servers import ROOT

DOCKERFILE = (ROOT / "docker/Dockerfile").read_text()


def test_what_the_dockerfile_copies_is_in_its_build_context():
    allowed = re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    copies = re.findall(r"^COPY (.+) \S+$", DOCKERFILE, re.MULTILINE)
    assert set(" ".join(copies).split()) == set(allowed)
    assert all((ROOT / name).exists() for name in allowed)


def test_the_images_install_extras_that_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = " ".join(re.findall(r"install dependencies (.+)", DOCKERFILE)).split()
    assert "cuda" in extras
    assert set(extras) <= project["optional-dependencies"].keys()


def test_the_images_run_as_the_pods_user_with_no_telemetry():
    cluster = yaml.safe_load((ROOT / "k8s/base/raycluster.yaml").read_text())
    pod = cluster["spec"]["headGroupSpec"]["template"]["spec"]["securityContext"]
    users = re.findall(r"^USER (.+)", DOCKERFILE, re.MULTILINE)
    assert users == [f"{pod['runAsUser']}:{pod['runAsGroup']}"] * 2
    assert all(f"{name}={value} " in DOCKERFILE for name, value in NO_TELEMETRY.items())


@pytest.mark.cluster
def test_the_workflow_and_the_shell_scripts_pass_their_linters(program):
    scripts = [
        "docker/install",
        "docker/smoke-test",
        "scripts/test-cluster",
        "scripts/loopback-only",
    ]
    subprocess.run([program("shellcheck"), *scripts], cwd=ROOT, check=True)
    subprocess.run([program("actionlint"), ".github/workflows/ci.yml"], cwd=ROOT, check=True)
