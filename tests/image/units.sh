#!/bin/bash
# Has this machine's systemd check the image's units. It builds and boots nothing.
set -euo pipefail
cd "$(dirname "$0")/../.."

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
mkdir -p "$root"/{etc,usr/lib/systemd}
cp -R /lib/systemd/system "$root/usr/lib/systemd"
cp -R image/{root,initrd}/usr "$root"
units=(image/{root,initrd}/usr/lib/systemd/system/*.{service,mount,slice})
names=()
for unit in "${units[@]}"; do
    [[ ! -e $unit ]] || names+=("$(basename "${unit/@/@tty1}")")
done

# It wants to find each program that a unit names.
for program in bin/{journalctl,sh,sleep,stty,udevadm,weir} sbin/{snmpd,sshd} lib/weir/weir-system; do
    install -D /bin/true "$root/usr/$program"
done

# It goes on after a key that it does not know, so anything that it says is a failure.
complaints=$(systemd-analyze verify "--root=$root" --man=no --recursive-errors=no "${names[@]}" 2>&1 || echo failed)
[[ -z $complaints ]] || { echo "$complaints" && exit 1; }

for service in api filter learner nginx snmp ssh; do
    systemd-analyze security --offline=yes "--root=$root" --threshold=35 "weir-$service.service" | tail -n 1
done

grep -rh ^User= image/root/usr/lib/systemd | while IFS='=' read -r _ user; do
    grep -Eq "^u!? $user " image/root/usr/lib/sysusers.d/weir.conf || { echo "there is no user $user" && exit 1; }
done
