#!/bin/bash
# mkosi runs it once the packages and the trees are in $BUILDROOT.
set -euo pipefail

# What Debian's packages have enabled gives way to our presets.
rm -rf "$BUILDROOT"/etc/systemd/system/*.{wants,requires} "$BUILDROOT"/etc/init.d "$BUILDROOT"/etc/rc?.d
ln -sf ../run/systemd/resolve/stub-resolv.conf "$BUILDROOT/etc/resolv.conf"
for unit in autovt@.service getty@.service rescue.service serial-getty@.service systemd-firstboot.service \
    systemd-logind.service systemd-repart.service; do
    ln -sf /dev/null "$BUILDROOT/etc/systemd/system/$unit"
done

# mkosi appends this to its own initrd.
initrd=$BUILDROOT/usr/lib/weir/initrd
units=usr/lib/systemd/system
mkdir -p "$ARTIFACTDIR/io.mkosi.initrd" "$initrd/$units/initrd-fs.target.requires"
ln -s ../weir-state.service "$initrd/$units/initrd-fs.target.requires"
cp "$BUILDROOT/$units/emergency.service" "$initrd/$units"
(cd "$initrd" && find . | sort | cpio --create --quiet --format=newc) >"$ARTIFACTDIR/io.mkosi.initrd/weir.cpio"
rm -r "$initrd"
