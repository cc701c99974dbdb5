# From the repository's root:
#   docker build -f deploy/Dockerfile -t inpp .
#   docker build -f deploy/Dockerfile -t inpp:cuda --build-arg DEVICE=cuda .
ARG DEVICE=cpu

FROM python:3.11-slim AS empty
RUN python -m venv /opt/inpp
ENV PATH=/opt/inpp/bin:$PATH PIP_NO_CACHE_DIR=1
COPY constraints.txt /source/

FROM empty AS torch-cpu
RUN pip install --constraint /source/constraints.txt \
    --index-url https://download.pytorch.org/whl/cpu torch

# The usual build of torch brings its own CUDA libraries, so the host needs only a driver.
FROM empty AS torch-cuda
RUN pip install --constraint /source/constraints.txt torch

FROM torch-${DEVICE} AS built
COPY . /source
RUN pip install --constraint /source/constraints.txt /source

FROM python:3.11-slim
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --home-dir /var/lib/inpp --no-create-home inpp \
    && mkdir -p /var/lib/inpp/home /var/lib/inpp/out /var/lib/inpp/invite \
        /var/lib/inpp/invites/north /var/lib/inpp/invites/south /var/lib/inpp/invites/analyst \
    && chown -R inpp /var/lib/inpp && chmod -R go= /var/lib/inpp
COPY --from=built /opt/inpp /opt/inpp
ENV PATH=/opt/inpp/bin:$PATH INPP_HOME=home MPLCONFIGDIR=/tmp/matplotlib
USER 10001
WORKDIR /var/lib/inpp
CMD ["inpp", "--help"]
