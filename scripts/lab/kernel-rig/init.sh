#!/bin/sh
# Process 1 of the kernel rig's guest. Each connection to port 7000 is a shell.
if [ $$ != 1 ] || [ -z "${kernel_rig:-}" ]; then
  echo 'This runs only as the init of the kernel rig.' >&2
  exit 1
fi
set -e
export PATH=/usr/sbin:/usr/bin:/sbin:/bin:/usr/lib/postgresql/15/bin:/busybox
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir -p /dev/shm /source /target /scratch /mover
mount -t tmpfs shm /dev/shm
mount -t tracefs tracing /sys/kernel/tracing
ln -sf /proc/mounts /etc/mtab
ip link set lo up
ip addr add 10.0.2.15/24 dev eth0
ip link set eth0 up
nc -ll -p 7000 -e /bin/sh &
wait
