#!/bin/bash
# Boots DISK in QEMU, with its console on standard input and output. Further arguments go to QEMU.
#
# The guest reaches nothing. Its ports 9443 and 80 on the first NIC and on the second are forwarded from
# 127.0.0.1, as MANAGEMENT and OUTSIDE say. ACCEL is kvm, or tcg for software emulation.
set -euo pipefail
cd "$(dirname "$0")/.."

disk=${1:?usage: vm.sh DISK [QEMU_OPTION]...}
tree=$PWD/target/image/tree
libraries=$tree/usr/lib/x86_64-linux-gnu
nic=virtio-net-pci,iommu_platform=on,disable-legacy=on
# Inside another virtual machine, KVM may be there and yet fail on the firmware.
[[ ! -w /dev/kvm ]] || grep -qw hypervisor /proc/cpuinfo || : "${ACCEL:=kvm}"
[[ -e $disk.efivars ]] || cp "$tree/usr/share/OVMF/OVMF_VARS_4M.fd" "$disk.efivars"

# The build tree's QEMU, for Debian 12's cannot give DPDK an IOMMU. On a busy host, its HPET can stop.
QEMU_MODULE_DIR=$libraries/qemu exec "$libraries/ld-linux-x86-64.so.2" --library-path "$libraries" \
    "$tree/usr/bin/qemu-system-x86_64" -L "$tree/usr/share/qemu" -L "$tree/usr/share/seabios" \
    -machine q35,hpet=off,kernel-irqchip=split -accel "${ACCEL:-tcg}" -cpu max -smp 4 -m 4G -nodefaults -display none \
    -device intel-iommu,intremap=on -device VGA -serial mon:stdio \
    -drive "if=pflash,format=raw,readonly=on,file=$tree/usr/share/OVMF/OVMF_CODE_4M.fd" \
    -drive "if=pflash,format=raw,file=$disk.efivars" \
    -device "$nic,addr=2,netdev=management,romfile=" -device "$nic,addr=3,netdev=outside,romfile=" \
    -netdev "user,id=management,restrict=on,net=10.0.2.0/24,${MANAGEMENT:-hostfwd=tcp:127.0.0.1:9443-:9443}" \
    -netdev "user,id=outside,restrict=on,net=10.0.3.0/24,${OUTSIDE:-hostfwd=tcp:127.0.0.1:8080-:80}" \
    -drive "if=none,id=disk,format=raw,discard=unmap,file=$disk${READ_ONLY:+,readonly=on}" \
    -device virtio-blk-pci,addr=4,drive=disk,bootindex=0 "${@:2}"
