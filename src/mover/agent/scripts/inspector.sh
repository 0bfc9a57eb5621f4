# shellcheck shell=sh
# Says what the new volume holds, before any mover may write to it. It has that volume read-only.
. "$SCRIPTS/base.sh"
. "$SCRIPTS/lifecycle.sh"
. "$SCRIPTS/device.sh"

MIB=1048576

# found nothing | data | contents, and the words for it. `data` is bytes that no signature explains.
found() {
  conclude 'done' "found=$1 message=$(printable "$2")"
  exit 0
}

inspect_files() {
  cd "$TARGET" || fail unreadable "$(tail -n 1 errors)"
  # A mover that isn't root leaves root's lost+found alone.
  if [ -d lost+found ] && [ ! -L lost+found ] && [ ! -r lost+found ] && ! is_ours lost+found; then
    set -- -path ./lost+found -prune
  else
    set -- -path ./lost+found -type d
  fi
  find . -mindepth 1 -maxdepth 2 "$@" -o -print >"$WORK/entries" || : >"$BROKEN"
  cd "$WORK"
  if [ -s entries ]; then found contents "$(sed -n '1,5s|^\./\(.*\)|\1,|p;6s/.*/and more/p' entries | sed '$s/,$//')"; fi
  intact || fail unreadable "$(tail -n 1 errors)"
}

# A new disk reads as zeros, or if it is encrypted as noise, in which one byte of 256 is zero.
is_blank() {
  length=$(wc -c <"$1") others=$(tr -d '\0' <"$1" | wc -c)
  [ "$others" -ne 0 ] || return 0
  zeros=$((length - others))
  [ "$zeros" -gt $((length / 300)) ] && [ "$zeros" -lt $((length / 220)) ]
}

inspect_device() {
  [ ! -b "$TARGET" ] || need blockdev
  size=$(size_of "$TARGET") || fail unreadable "$(tail -n 1 errors)"
  { read_range "$TARGET" 0 "$MIB" >first && read_range "$TARGET" $((size > MIB ? size - MIB : 0)) "$MIB" >last; } ||
    fail unreadable "$(tail -n 1 errors)"
  while read -r offset magic what; do
    printf %b "$magic" >magic
    there=$(read_range first "$offset" "$(wc -c <magic)" | sha256sum)
    [ "$there" != "$(sha256sum <magic)" ] || found contents "$what"
  done <<'END'
1080 \0123\0357 an ext filesystem
0 XFSB an XFS filesystem
65600 _BHRfS_M a btrfs filesystem
0 LUKS\0272\0276 a LUKS header
512 LABELONE an LVM label
512 EFI\0040PART a partition table
510 \0125\0252 a partition table or boot sector
4096 \0374\0116\0053\0251 a RAID superblock
4086 SWAPSPACE2 swap space
0 bluestore a Ceph OSD
32 ORCLDISK an Oracle ASM disk
END
  is_blank first || found data 'data in its first MiB'
  is_blank last || found data 'data in its last MiB'
}

say starting
need cut dd find sed sha256sum stat tail tee tr wc
if [ -n "${BLOCK:-}" ]; then inspect_device; else inspect_files; fi
found nothing ''
