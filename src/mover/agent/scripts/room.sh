# shellcheck shell=sh disable=SC2154
# Whether the new volume can take the old one's data, its root can be made the same, and the mover has the means.

# docs/mover.md has these for a million files.
BASE_MEMORY=$((192 * 1048576)) MEMORY_PER_ENTRY=400 SCRATCH_PER_LISTING=12

# check_room LISTING. With $SHRINK_TO, the new volume's size in bytes, a tenth of it must stay free.
check_room() {
  on_target room >free </dev/null || fail transfer "$(tail -n 2 errors)"
  read -r total used available inodes free_inodes <free
  keep needed program usage "$1"
  read -r needed_kib needed_inodes <needed
  keep taken program usage target
  read -r taken_kib taken_inodes <taken

  # Root can use the reserved blocks too, so a volume that is full for the application still fits its own size.
  if [ "$writer" = 0 ] && [ -z "${SHRINK_TO:-}" ]; then available=$((total - used)); fi
  kib=$((available + taken_kib))
  free_inodes=$((free_inodes + taken_inodes))
  if [ -n "${SHRINK_TO:-}" ]; then
    # Some provisioners hand out a directory, where df tells of the whole disk.
    if [ "$kib" -gt $((SHRINK_TO / 1024)) ]; then kib=$((SHRINK_TO / 1024)); fi
    kib=$((kib * 9 / 10))
    free_inodes=$((free_inodes * 9 / 10))
  fi
  [ "$needed_kib" -le "$kib" ] || fail bytes "$((needed_kib * 1024)) $((kib * 1024))"
  [ "$inodes" = 0 ] || [ "$needed_inodes" -le "$free_inodes" ] || fail inodes "$needed_inodes $free_inodes"
}

# check_means ENTRIES: a mover that ran out of memory or scratch space later might do so during the outage.
check_means() {
  memory=$((BASE_MEMORY + $1 * MEMORY_PER_ENTRY))
  [ "$memory" -le "${MEMORY_LIMIT:-$memory}" ] || fail memory "$memory $MEMORY_LIMIT $1"
  scratch=$(($(stat -c %s before) * SCRATCH_PER_LISTING))
  free=$(df -Pk "$WORK" | awk 'END { printf "%.0f", $(NF - 2) * 1024 }')
  [ "$scratch" -le "$free" ] || fail scratch "$scratch $free $1"
}

# Only root can change a root directory that isn't its own. Then the two must be alike already, and are left alone.
check_root() {
  export ROOT=copied
  [ "$writer" != 0 ] || return 0
  ours=$(stat -c '%u:%g %a' "$SOURCE")
  theirs=$(on_target root </dev/null) || fail transfer "$(tail -n 2 errors)"
  if [ "${theirs%%:*}" = "$writer" ] && { [ "${ours%%:*}" = "$writer" ] || [ -n "$FORCED_OWNER" ]; }; then return; fi
  ROOT=left
  [ "$ours" = "$theirs" ] || [ -n "${ROOT_MAY_DIFFER:-}${FORCED_OWNER:+${OWNERS_MAY_DIFFER:-}}" ] ||
    fail root "The old volume's root has owner and mode $ours, and the new one's has $theirs."
}
