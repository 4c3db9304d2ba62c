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
