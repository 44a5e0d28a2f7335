#!/bin/sh
# Install geoinfer with its gpu extra into a virtual environment, which is made if it is missing.
#   sh docker/install-gpu.sh VENV [PIP OPTIONS] 'PATH[gpu]'
set -eu
python=$1/bin/python
[ -x "$python" ] || "${PYTHON:-python3}" -m venv "$1"
shift

# In one call, so that torch and the runtimes agree on NVIDIA's libraries.
"$python" -m pip install "$@"
version=$("$python" -c 'from importlib.metadata import version; print(version("onnxruntime-gpu"))')
# geoinfer depends on onnxruntime, which shares its folder with onnxruntime-gpu: only one may stay.
"$python" -m pip uninstall --yes onnxruntime onnxruntime-gpu
"$python" -m pip install --no-cache-dir --no-deps "onnxruntime-gpu==$version"
