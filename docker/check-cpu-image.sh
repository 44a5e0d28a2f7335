#!/usr/bin/env bash
# Build the CPU image and map a batch with it, with no Docker engine and no image registry.
# Needs root, buildah and debootstrap. The base is bootstrapped from Debian's archive and kept in build/.
set -euo pipefail
cd "$(dirname "$0")/.."

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
export BUILDAH_ISOLATION=chroot
buildah() { command buildah --storage-driver vfs --root "$work/images" --runroot "$work/run" "$@"; }

rootfs=${ROOTFS:-build/docker/bookworm}
if [ ! -d "$rootfs" ]; then
    rm -rf "$rootfs.partial"
    mkdir -p "$rootfs.partial"
    debootstrap --variant=minbase bookworm "$rootfs.partial" >"$work/debootstrap.log"
    mv "$rootfs.partial" "$rootfs"
fi
base=$(buildah from scratch)
buildah add --quiet "$base" "$rootfs" /
buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$base"
buildah commit --quiet --rm "$base" localhost/base

trust=()
if [ -n "${PIP_CERT:-}" ]; then
    trust=(--volume "$PIP_CERT:/run/pip.crt:ro" --build-arg PIP_CERT=/run/pip.crt)
fi
buildah build --pull-never --build-arg BASE=localhost/base "${trust[@]}" -f docker/cpu.Dockerfile -t geoinfer:cpu .

# A user whom the image does not know, as `docker run --user "$(id -u):$(id -g)"` brings.
caller=4321:4321
install -d -m 755 "$work/scenes/a" "$work/scenes/b"
install -m 644 sample_scenes/sentinel2.tif "$work/scenes/a"
install -m 644 sample_scenes/sentinel2.tif "$work/scenes/b"
install -d -o "${caller%:*}" -g "${caller#*:}" "$work/maps"
container=$(buildah from --pull-never geoinfer:cpu)
entrypoint=$(buildah inspect --format '{{index .OCIv1.Config.Entrypoint 0}}' "$container")
buildah run --user "$caller" --volume "$work/scenes:/scenes:ro" --volume "$work/maps:/maps" "$container" -- \
    "$entrypoint" batch /scenes -o /maps --mosaic /maps/mosaic.tif

expect() { [ "$2" = "$3" ] || { echo "FAILED: $1 is '$2', not '$3'" >&2; exit 1; }; echo "ok: $1 is $3"; }
inside() { buildah run "$container" -- "$@"; }
expect "the entry point" "$entrypoint" geoinfer
expect "the default user" "$(inside id -u)" 1000
expect "torch" "$(inside python -c 'import importlib.util as u; print(u.find_spec("torch"))')" None
expect "the number of maps" "$(find "$work/maps" -name '*.map.tif' -o -name mosaic.tif | wc -l)" 3
expect "the owner of every output" "$(find "$work/maps" -printf '%U:%G\n' | sort -u)" "$caller"
inside dask scheduler --help >/dev/null
echo "The image takes $(du -sm "$(buildah mount "$container")" | cut -f1) MB."
