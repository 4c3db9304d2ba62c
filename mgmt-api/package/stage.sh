#!/bin/bash
# Lays out an installation of Weir under ROOT. Both the package and `make install` are made of it.
set -euo pipefail
umask 022

usage="usage: stage.sh BUILT ROOT PREFIX"
built=${1:?$usage} root=${2:?$usage} prefix=${3:?$usage}
here=$(dirname "$0")
checkout=$here/../..

[[ $prefix =~ ^/[A-Za-z0-9_./+-]*$ ]] || {
    echo "PREFIX must be an absolute path of letters, digits and _./+-, not \"$prefix\"" >&2
    exit 1
}
prefix=${prefix%/}
# An installation elsewhere, such as in a home folder, writes nothing outside its prefix.
case $prefix in
/usr | /usr/local) sysconfdir=/etc ;;
*) sysconfdir=$prefix/etc ;;
esac

# Writes standard input to a path of the installation.
put() {
    mkdir -p "$(dirname "$root$1")"
    cat >"$root$1"
}

mkdir -p "$root$prefix"/{bin,lib/weir}
strip --strip-unneeded -o "$root$prefix/bin/weir" "$built/weir"
strip --strip-unneeded -o "$root$prefix/lib/weir/libweir_nginx.so" "$built/libweir_nginx.so"
chmod 755 "$root$prefix/bin/weir"
chmod 644 "$root$prefix/lib/weir/libweir_nginx.so"

for unit in weir.service weir-filter.service; do
    sed -e "s|@PREFIX@|$prefix|" -e "s|@SYSCONFDIR@|$sysconfdir|" "$here/$unit" |
        put "$prefix/lib/systemd/system/$unit"
done
put "$prefix/lib/sysusers.d/weir.conf" <"$here/weir.sysusers"
put "$sysconfdir/default/weir" <"$here/weir.default"
put "$sysconfdir/logrotate.d/weir" <"$here/weir.logrotate"

zsh_folder=site-functions
[[ $prefix != /usr ]] || zsh_folder=vendor-completions
"$built/weir" completions bash | put "$prefix/share/bash-completion/completions/weir"
"$built/weir" completions zsh | put "$prefix/share/zsh/$zsh_folder/_weir"
"$built/weir" completions fish | put "$prefix/share/fish/vendor_completions.d/weir.fish"

put "$prefix/share/doc/weir/copyright" <"$here/copyright"
cp -R --no-preserve=mode "$checkout/docs/." "$checkout/mgmt-api/server/openapi.json" \
    "$root$prefix/share/doc/weir"
