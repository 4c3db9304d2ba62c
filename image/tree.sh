#!/bin/bash
# The build tree: a Debian 13 with mkosi, QEMU and the libraries that Weir is built against.
#
#   tree.sh make           makes it, or brings it up to date
#   tree.sh run COMMAND…   runs a command in it, in this checkout and with this user's Rust
set -euo pipefail
cd "$(dirname "$0")/.."

tree=$PWD/target/image/tree
packages=(
    ca-certificates clang cpio dosfstools dpkg-dev e2fsprogs erofs-utils g++ git kmod libbpf-dev
    libcryptsetup12 libdpdk-dev libhyperscan-dev libmodsecurity-dev libpcre2-dev libsqlite3-dev
    libxml2-dev libyajl-dev make mkosi modsecurity-crs mtools nginx nginx-dev openssl ovmf pkgconf
    python3 python3-pefile qemu-system-x86 sbsigntool systemd-boot-efi systemd-boot-tools
    systemd-repart systemd-ukify zstd
)
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

# The mirror that this machine's apt uses for the archive of this label.
mirror() {
    # shellcheck disable=SC2016 # apt expands it.
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" | grep -m 1 . || {
        echo "tree.sh: apt has no source of $1: add one, and run apt-get update" >&2
        exit 1
    }
}

sources() {
    printf 'Types: deb\nURIs: %s\nSuites: %s\nComponents: main non-free-firmware\nSigned-By: %s\n\n' \
        "$(mirror Debian)" trixie "$keyring" "$(mirror Debian-Security)" trixie-security "$keyring"
}

run() {
    local cargo=${CARGO_HOME:-$HOME/.cargo} rustup=${RUSTUP_HOME:-$HOME/.rustup} shared=()
    [[ ! -d ../shared ]] || shared=("$(dirname "$PWD")/shared")
    # shellcheck disable=SC2016 # The inner shell expands them.
    unshare --mount bash -ec '
        tree=$1; shift
        for ((; $# > 0; )); do
            folder=$1; shift
            [[ $folder != -- ]] || break
            [[ ! -d $folder ]] || mount --mkdir --rbind "$folder" "$tree$folder"
        done
        exec chroot "$tree" env --chdir "$PWD" "$@"' - "$tree" \
        "$PWD" /dev /proc /sys "$cargo" "$rustup" "${shared[@]}" -- \
        -i "PATH=$cargo/bin:/usr/sbin:/usr/bin" "CARGO_HOME=$cargo" "RUSTUP_HOME=$rustup" \
        CARGO_NET_OFFLINE=true "CARGO_TARGET_DIR=$PWD/target/image/cargo" \
        DEBIAN_FRONTEND=noninteractive HOME=/tmp "$@"
}

make_tree() {
    if [[ ! -e $tree/etc/debian_version || -e $tree/debootstrap ]]; then
        rm -rf --one-file-system "$tree"
        unshare --mount debootstrap --variant=minbase trixie "$tree" "$(mirror Debian)"
        rm "$tree/etc/apt/sources.list"
        printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$tree/usr/sbin/policy-rc.d"
    fi
    # mkosi would add a repository of debug symbols, which not every mirror has.
    mkdir -p target/image/sandbox/etc/apt/sources.list.d
    sources | tee "$tree/etc/apt/sources.list.d/debian.sources" \
        >target/image/sandbox/etc/apt/sources.list.d/mkosi.sources
    cp --dereference /etc/hosts /etc/resolv.conf "$tree/etc"
    run apt-get -qq update
    run apt-get -qq -y -o Dpkg::Options::=--force-unsafe-io --no-install-recommends upgrade "${packages[@]}" >/dev/null
}

case ${1-} in
make) make_tree ;;
run) run "${@:2}" ;;
*) echo "usage: tree.sh make | run COMMAND..." >&2 && exit 2 ;;
esac
