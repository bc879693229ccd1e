# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t vorba:cpu .
#   docker build -f docker/Dockerfile --target gpu -t vorba:gpu .
# Every CUDA library comes from a wheel, so the GPU image needs only the node's driver.
ARG PYTHON_IMAGE=python:3.11-slim-bookworm

FROM ${PYTHON_IMAGE} AS dependencies
ENV UV_LINK_MODE=copy
WORKDIR /source
COPY docker/install docker/install
RUN docker/install system
COPY pyproject.toml constraints.txt ./
RUN --mount=type=cache,target=/root/.cache docker/install dependencies nemo

# Unless it finds the bootstrap file, Ray's head asks cloud metadata addresses where it runs.
RUN useradd --create-home --uid 1000 --user-group vorba \
    && echo '{}' > /home/vorba/ray_bootstrap_config.yaml
ENV HOME=/home/vorba \
    PYTHONUNBUFFERED=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL=off \
    PYANNOTE_METRICS_ENABLED=0 \
    HF_HUB_DISABLE_TELEMETRY=1 \
    UV_CACHE_DIR=/root/.cache/uv
CMD ["vorba", "--help"]

FROM dependencies AS gpu-dependencies
RUN --mount=type=cache,target=/root/.cache docker/install dependencies cuda
# Where some clouds mount the driver.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    PATH=${PATH}:/usr/local/nvidia/bin

FROM dependencies AS wheel
COPY README.md LICENSE ./
COPY k8s k8s
COPY ray_pipeline ray_pipeline
RUN --mount=type=cache,target=/root/.cache docker/install wheel /wheel

FROM gpu-dependencies AS gpu
RUN --mount=type=bind,from=wheel,source=/wheel,target=/wheel docker/install project /wheel
WORKDIR /opt/vorba
COPY jobs jobs
USER 1000:1000

FROM dependencies AS cpu
RUN --mount=type=bind,from=wheel,source=/wheel,target=/wheel docker/install project /wheel
WORKDIR /opt/vorba
COPY jobs jobs
USER 1000:1000
