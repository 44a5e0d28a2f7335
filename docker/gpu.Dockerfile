# geoinfer with CUDA and TensorRT. Both come as wheels; the host's driver comes with `--gpus`.
#   docker build -f docker/gpu.Dockerfile -t geoinfer:gpu .
#   docker build -f docker/gpu.Dockerfile -t geoinfer:train --target training .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
# Debian drops a pinned version at its next security update.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

FROM python AS inference-packages
ARG PIP_CERT
COPY . /source
RUN sh /source/docker/install-gpu.sh /opt/geoinfer --no-cache-dir '/source[gpu]'

FROM python AS training-packages
ARG PIP_CERT
COPY . /source
RUN sh /source/docker/install-gpu.sh /opt/geoinfer --no-cache-dir '/source[gpu,train]'

FROM python AS runtime
RUN useradd --uid 1000 --no-create-home geoinfer && install -d -m 1777 /data
# With these, any `--user` works, though it has no entry in /etc/passwd.
ENV PATH=/opt/geoinfer/bin:$PATH HOME=/tmp USER=geoinfer
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility NVIDIA_REQUIRE_CUDA="cuda>=13.0"
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["geoinfer"]
CMD ["--help"]

FROM runtime AS training
COPY --from=training-packages /opt/geoinfer /opt/geoinfer

FROM runtime AS inference
COPY --from=inference-packages /opt/geoinfer /opt/geoinfer
