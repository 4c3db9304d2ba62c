#!/bin/bash
# `make install` and `make uninstall`, under $DESTDIR$PREFIX. Settings that the operator has
# changed are neither replaced nor removed.
set -euo pipefail
umask 022

destdir=${DESTDIR-} prefix=${PREFIX:-/usr/local}
# The checksum and path of each installed file, so that removing them needs no build.
record=$destdir$prefix/lib/weir/installed.sha256

# Whether the path holds settings that are not as they were installed.
is_edited() {
    [[ $1 == */etc/default/weir || $1 == */etc/logrotate.d/weir ]] && [[ -e $destdir$1 ]] &&
        ! grep -qsxF "$(sha256sum <"$destdir$1" | cut -d ' ' -f 1)  .$1" "$record"
}

install_from() {
    local path
    root=$(mktemp -d)
    trap 'rm -rf "$root"' EXIT
    "$(dirname "$0")/stage.sh" "$1" "$root/files" "$prefix"
    (cd "$root/files" && find . -type f -exec sha256sum {} +) >"$root/record"
    while read -r _ path; do
        if is_edited "${path#.}"; then
            echo "kept $destdir${path#.}"
        else
            # `install` makes a new file, so a running nginx keeps the module that it has mapped.
            install -D -m "$(stat -c %a "$root/files/$path")" "$root/files/$path" "$destdir${path#.}"
        fi
    done <"$root/record"
    install -m 644 "$root/record" "$record"

    echo "installed $destdir${prefix%/}/bin/weir"
    if [[ -z $destdir && -d /run/systemd/system && ${prefix%/} =~ ^/usr(/local)?$ ]]; then
        systemd-sysusers "$prefix/lib/sysusers.d/weir.conf"
        systemctl daemon-reload
        echo "to start it, now and at each boot: systemctl enable --now weir"
    fi
}

uninstall() {
    local path
    [[ -e $record ]] || {
        echo "Weir is not installed under $destdir$prefix" >&2
        exit 1
    }
    if [[ -z $destdir && -d /run/systemd/system ]] &&
        [[ $(systemctl show --value -p FragmentPath weir) -ef $prefix/lib/systemd/system/weir.service ]]; then
        systemctl disable --now weir
    fi
    while read -r _ path; do
        if is_edited "${path#.}"; then
            echo "kept $destdir${path#.}"
        else
            rm -f "$destdir${path#.}"
        fi
    done <"$record"
    rm "$record"
    find "$destdir$prefix"/{lib,share/doc}/weir -type d -empty -delete
}

case ${1-} in
install) install_from "${2:?usage: install.sh install BUILT}" ;;
uninstall) uninstall ;;
*) echo "usage: install.sh install BUILT | uninstall" >&2 && exit 2 ;;
esac
