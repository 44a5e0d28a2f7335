#!/bin/sh
# Install the requirement $1 into /opt/geoinfer, with the GPU runtimes in place of the CPU's.
set -eu
# This release is built for CUDA 13, as the TensorRT wheels are.
version='==1.32.*'

python3 -m venv /opt/geoinfer
pip=/opt/geoinfer/bin/pip
# In one call, so that torch and the runtimes agree on NVIDIA's libraries.
$pip install --no-cache-dir "$1" "onnxruntime-gpu[cuda,cudnn]$version" 'tensorrt==11.*'
# geoinfer depends on onnxruntime, which shares its folder with onnxruntime-gpu: only one may stay.
$pip uninstall --yes onnxruntime onnxruntime-gpu
$pip install --no-cache-dir --no-deps "onnxruntime-gpu$version"
