#!/bin/bash
# Builds the appliance into OUT: weir_VERSION.raw for a disk, and weir_VERSION.update for a running one.
# docs/appliance.md has the variables. Further arguments go to mkosi.
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."

fail() {
    echo "build.sh: $*" >&2
    exit 1
}

((EUID == 0)) || fail "it takes root: run sudo -E make image"
work=target/image
built=$work/cargo/release
out=$(realpath -m "${OUT:-$work}")
keys=$(realpath -m "${KEYS:-image/keys}")
[[ -z ${CRS-} || -e $CRS ]] || fail "CRS=$CRS: there is no such folder or archive"

compile() {
    cargo fetch --locked --quiet
    image/tree.sh make
    image/tree.sh run cargo build --release --locked -p weir -p weir-nginx -p weir-system
    image/tree.sh run make --silent "FORWARDER=$built/weir-dpdk" "$built/weir-dpdk"
}

# An image takes only updates that are signed with the key that it was built with.
make_keys() {
    [[ -e $keys/update.key ]] && return
    (umask 077 && mkdir -p "$keys" && openssl genpkey -algorithm ed25519 -out "$keys/update.key")
    echo "build.sh: made $keys/update.key. Keep it: only it can sign updates of this image." >&2
}

lay_out() {
    local root=$1 file
    mkdir -p "$root"/{etc/logrotate.d,usr/{bin,lib/weir,share/weir}}
    strip -o "$root/usr/bin/weir" "$built/weir"
    for file in libweir_nginx.so weir-dpdk weir-system; do
        strip --strip-unneeded -o "$root/usr/lib/weir/$file" "$built/$file"
    done
    sed 's/su weir weir/su weir-api weir-api/' mgmt-api/package/weir.logrotate >"$root/etc/logrotate.d/weir"
    openssl pkey -in "$keys/update.key" -pubout -outform DER | tail -c 32 >"$root/usr/share/weir/update.pub"
    if [[ -n ${CRS-} ]]; then
        cp -RL "$CRS" "$root/usr/share/weir/crs"
        image/tree.sh run "$built/weir" appliance bake "$root/usr/share/weir/crs"
    fi
}

# The signature comes first, so that nothing is unpacked before it is checked.
bundle() (
    cd "$1"
    gzip --fast ./*.{root,verity}.raw
    sha256sum -- *.raw.gz *.efi >SHA256SUMS
    openssl pkeyutl -sign -rawin -inkey "$keys/update.key" -in SHA256SUMS -out SHA256SUMS.sig
    tar --create --format=ustar --file "$2" SHA256SUMS.sig SHA256SUMS ./*.raw.gz ./*.efi --transform 's,^\./,,'
)

[[ -n ${SKIP_COMPILE-} ]] || compile
make_keys
# A later build is a newer version.
version=${VERSION:-$(image/tree.sh run "$built/weir" --version | cut -d ' ' -f 2).$(date -u +%y%m%d%H%M)}
[[ $version =~ ^[0-9][0-9a-z.]{0,23}$ ]] || fail "VERSION=$version: give up to 24 digits, letters and dots"

signing=()
if [[ -n ${SECURE_BOOT-} ]]; then
    [[ -e $keys/secure-boot.key && -e $keys/secure-boot.crt ]] ||
        fail "SECURE_BOOT needs secure-boot.key and secure-boot.crt in $keys"
    signing=(--secure-boot=yes --secure-boot-auto-enroll=no
        "--secure-boot-key=$keys/secure-boot.key" "--secure-boot-certificate=$keys/secure-boot.crt")
fi

rm -rf "$work"/{layout,parts}
mkdir -p "$out" "$work"/{cache,packages,parts,workspace}
lay_out "$work/layout"
PYTHONPATH=$work/tree/usr/lib/python3/dist-packages /usr/bin/python3 -B -m mkosi --force \
    "--image-version=$version" "--output-directory=$work/parts" "--extra-tree=$work/layout" \
    "${signing[@]}" "$@" build
mv "$work/parts/weir_$version".{raw,manifest} "$out"
bundle "$work/parts" "$out/weir_$version.update"
ln -sf "weir_$version.raw" "$out/weir.raw"
ls -1 "$out/weir_$version".*
