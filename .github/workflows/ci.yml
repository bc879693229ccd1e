name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    env:
      KUBERAY_CRDS: ${{ github.workspace }}/.tools/kuberay/ray-operator/config/crd/bases
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Fetch KubeRay's CRDs
        uses: actions/checkout@v4
        with:
          repository: ray-project/kuberay
          ref: v1.7.1
          path: .tools/kuberay
          sparse-checkout: ray-operator/config/crd/bases
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: mamba-org/setup-micromamba@v2
      - name: Prepare the runner
        run: |
          sudo rm -rf /usr/local/lib/android /usr/share/dotnet  # torch and the models need the room
          sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0  # for scripts/loopback-only
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends ffmpeg
      - run: make setup
      - run: make lint
      # With CI=true, a test that needs the speech data kept outside the repository would fail.
      - run: CI=false make test test-cluster

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        target: [cpu, gpu]
    env:
      IMAGE: vorba:${{ matrix.target }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Make room
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet /opt/ghc /opt/hostedtoolcache
      - name: Lint
        run: |
          docker build --check --file docker/Dockerfile --target "$TARGET" .
          shellcheck docker/install docker/smoke-test scripts/test-cluster scripts/loopback-only
      - name: Build
        run: docker build --file docker/Dockerfile --target "$TARGET" --tag "$IMAGE" .
      - name: Run a real model in the image
        run: docker run --rm --interactive --shm-size 4g "$IMAGE" sh -s "$TARGET" < docker/smoke-test
