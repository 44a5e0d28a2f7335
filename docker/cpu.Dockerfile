# geoinfer for CPUs, without torch. From the checkout's root:
#   docker build -f docker/cpu.Dockerfile -t geoinfer:cpu .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS python
# Debian drops a pinned version at its next security update.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

FROM python AS packages
# For networks that reach PyPI through a proxy with a certificate of its own.
ARG PIP_CERT
COPY . /source
RUN python3 -m venv /opt/geoinfer && /opt/geoinfer/bin/pip install --no-cache-dir /source

FROM python
COPY --from=packages /opt/geoinfer /opt/geoinfer
RUN useradd --uid 1000 --no-create-home geoinfer && install -d -m 1777 /data
# With these, any `--user` works, though it has no entry in /etc/passwd.
ENV PATH=/opt/geoinfer/bin:$PATH HOME=/tmp USER=geoinfer
USER 1000:1000
WORKDIR /data
ENTRYPOINT ["geoinfer"]
CMD ["--help"]
