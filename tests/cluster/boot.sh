#!/usr/bin/env bash
# Process 1 of a test host, in namespaces of its own. The host lives until its input is closed.
# Usage: boot.sh NAME DISK [FOLDER ...]    The folders, from under /tmp, stay visible.
set -euo pipefail
[[ $$ == 1 ]] || { echo "boot.sh changes mounts, so only rig.py may start it." >&2; exit 1; }
name=$1 disk=$2
shift 2

echo "$name" >/proc/sys/kernel/hostname
ip link set lo up
for file in "$disk"/etc/*; do
  mount --bind "$file" "/etc/${file##*/}"
done
for folder in "$@"; do
  mkdir -p "$disk/${folder#/tmp/}"
  mount --bind -o ro "$folder" "$disk/${folder#/tmp/}"
done
mount --rbind "$disk" /tmp
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs tmpfs /run
mkdir /run/sshd
mount -o remount,bind,ro /  # In this namespace only. Hosts cannot talk through the shared root.

echo ready
cat >/dev/null  # Not exec: bash must stay to reap orphans, or `ray stop` waits for them.
exit
