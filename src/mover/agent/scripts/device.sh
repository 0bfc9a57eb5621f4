# shellcheck shell=sh
# Ranges of a block device. Offsets and lengths are in bytes.

size_of() {
  if [ -b "$1" ]; then blockdev --getsize64 "$1"; else stat -L -c %s "$1"; fi
}

# read_range DEVICE OFFSET LENGTH: past the page cache where it can, since that may be older or newer than the disk.
read_range() {
  flags=skip_bytes,count_bytes
  if [ $(($3 % 4096)) = 0 ] && dd if="$1" of=/dev/null bs=4M count=4096 iflag=direct,count_bytes 2>/dev/null; then
    flags=$flags,direct
  fi
  dd if="$1" bs=4M skip="$2" count="$3" iflag="$flags" status=none
}

digest() {
  must read_range "$@" | must sha256sum
  intact
}

# write_range DEVICE OFFSET
write_range() {
  dd of="$1" bs=4M seek="$2" iflag=fullblock oflag=seek_bytes conv=notrunc,fsync status=none
}
