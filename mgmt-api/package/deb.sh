#!/bin/bash
# Makes OUT/weir_VERSION_ARCH.deb of the programs in BUILT, for this release of Debian.
set -euo pipefail
umask 022

usage="usage: deb.sh BUILT OUT"
built=${1:?$usage} out=${2:?$usage}
here=$(dirname "$0")

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/weir
"$here/stage.sh" "$built" "$root" /usr
size=$(du -sk --apparent-size "$root" | cut -f 1)

version=$("$built/weir" --version | cut -d ' ' -f 2)
architecture=$(dpkg --print-architecture)
# nginx loads a module only if it was built for the same structures.
nginx_abi=$(dpkg-query --show --showformat '${Provides}' nginx | grep -o 'nginx-abi-[^ ,]*')
# dpkg-shlibdeps wants to stand in a source package.
mkdir "$root/DEBIAN"
touch "$work/debian/control"
libraries=$(cd "$work" &&
    dpkg-shlibdeps --warnings=0 -O debian/weir/usr/{bin/weir,lib/weir/libweir_nginx.so})

sed -e "s/@VERSION@/$version/" -e "s/@ARCHITECTURE@/$architecture/" -e "s/@SIZE@/$size/" \
    -e "s/@DEPENDS@/${libraries#shlibs:Depends=}, $nginx_abi/" \
    "$here/deb/control" >"$root/DEBIAN/control"
install -m 755 "$here"/deb/{postinst,prerm,postrm} "$root/DEBIAN"
(
    cd "$root"
    find etc -type f -printf '/%p\n' | sort >DEBIAN/conffiles
    find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums
)
dpkg-deb --root-owner-group -Zzstd -z6 --build "$root" "$out/weir_${version}_$architecture.deb"
