# From the repository's root:
#   docker build -f deploy/Dockerfile -t inpp .
#   docker build -f deploy/Dockerfile -t inpp:cuda --build-arg DEVICE=cuda .
#   docker build -f deploy/Dockerfile -t inpp:owner --target owner .
ARG DEVICE=cpu

FROM python:3.11-slim AS empty
RUN python -m venv /opt/inpp
ENV PATH=/opt/inpp/bin:$PATH PIP_NO_CACHE_DIR=1
COPY constraints.txt /source/

FROM empty AS torch-cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --constraint /source/constraints.txt --index-url "$TORCH_INDEX" torch

# The usual build of torch brings CUDA 13, which needs NVIDIA's driver 580 or newer, and a Turing
# card or newer. For older ones, TORCH_INDEX names the index of a build for an older CUDA.
FROM empty AS torch-cuda
ARG TORCH_INDEX
RUN pip install --constraint /source/constraints.txt \
    ${TORCH_INDEX:+--index-url "$TORCH_INDEX"} torch

FROM torch-${DEVICE} AS built
COPY . /source
RUN pip install --constraint /source/constraints.txt /source

FROM empty AS built-owner
COPY . /source
RUN pip install --constraint /source/constraints.txt /source/deploy/owner

FROM python:3.11-slim AS unprivileged
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --home-dir /var/lib/inpp --no-create-home inpp \
    && mkdir -p /var/lib/inpp/home /var/lib/inpp/out /var/lib/inpp/invite \
        /var/lib/inpp/invites/north /var/lib/inpp/invites/south /var/lib/inpp/invites/analyst \
    && chown -R inpp /var/lib/inpp && chmod -R go= /var/lib/inpp
ENV PATH=/opt/inpp/bin:$PATH INPP_HOME=home MPLCONFIGDIR=/tmp/matplotlib
USER 10001
WORKDIR /var/lib/inpp
CMD ["inpp", "--help"]

FROM unprivileged AS owner
COPY --from=built-owner /opt/inpp /opt/inpp

FROM unprivileged AS whole
COPY --from=built /opt/inpp /opt/inpp
