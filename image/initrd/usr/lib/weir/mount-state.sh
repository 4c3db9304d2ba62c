#!/bin/bash
# Mounts /var, and the machine's id from it, before the system starts: its /etc is read-only.
set -euo pipefail

state=/dev/weir-state
own=/sysroot/var/lib/weir-system
options=nodev,noexec,nosuid

format() {
    mkfs.ext4 -q -F -L weir-state "$state"
}

mount_state() {
    udevadm wait --timeout=20 "$state" || return
    if ! { e2fsck -p "$state" || (($? < 4)) || e2fsck -y "$state" || (($? < 4)); }; then
        # A factory reset that was cut short leaves no file system. One that is only damaged stays.
        blkid --probe --match-types ext4 "$state" && return 1
        format || return
    fi
    mount -o "$options" "$state" /sysroot/var || return
    if [[ -e $own/factory-reset ]]; then
        umount /sysroot/var
        format && mount -o "$options" "$state" /sysroot/var || return
    fi
    /usr/lib/systemd/systemd-growfs /sysroot/var || true
}

# Virtual media is read-only, and a stick may be small. Both can still install.
mount_state || mount -t tmpfs -o "$options,mode=755" none /sysroot/var

mkdir -p "$own"
if [[ ! -s $own/machine-id ]]; then
    systemd-id128 new >"$own/machine-id"
    sync "$own/machine-id"
fi
mount --bind -o ro "$own/machine-id" /sysroot/etc/machine-id
