# shellcheck shell=sh
# All that is done to the new volume, other than by a local rsync. It runs where that volume is mounted.
. "$SCRIPTS/base.sh"
. "$SCRIPTS/listing.sh"
. "$SCRIPTS/device.sh"

# A pass that is cut short leaves its commands on the receiver to end by themselves, and the next pass must wait
# for them. The pipe stays open until the last child has gone.
writing() {
  [ -n "${SSH_CONNECTION:-}" ] || {
    "$@"
    return
  }
  : >"$WORK/writer.$$"
  status=$("$@" 3>&1 >&4 && echo 0 || echo $?)
  rm "$WORK/writer.$$"
  return "$status"
}

wait_for_writers() {
  tries=0
  while set -- "$WORK"/writer.* && [ -e "$1" ]; do
    [ $((tries += 1)) -le 1800 ] || return 1
    sleep 0.05
  done
}

# Reads paths that end in NUL. Only root can empty a read-only directory; its mode is copied again afterwards.
remove() {
  # shellcheck disable=SC2016
  xargs -0 -r sh -c '
    rm -rf "$@" 2>/dev/null && exit
    for path; do
      [ -e "$path" ] || [ -L "$path" ] || continue
      [ -w "${path%/*}" ] || chmod u+w "${path%/*}"
      find "$path" -type d -exec chmod u+rwx {} +
      rm -rf "$path" || exit
    done' sh
}

# Total, used and available KiB; then total and available inodes, which are 0 where there is no such limit.
room() {
  df -Pk "$TARGET" | awk 'END { printf "%s %s %s ", $(NF - 4), $(NF - 3), $(NF - 2) }'
  df -Pi "$TARGET" | awk 'END { printf "%.0f %.0f\n", $(NF - 4), $(NF - 2) }'
}

# Prints UID:GID if every file here gets that owner, whichever we give it.
forced_owner() {
  trial=$TARGET/.sts-storage-trial
  (: >>"$trial") 2>/dev/null || return 0
  wanted=$(id -u)
  if [ "$wanted" = 0 ]; then
    # Any other failure is of a user namespace that has no such user.
    case $(chown 1:1 "$trial" 2>&1) in '' | *'not permitted'*) wanted=1 ;; esac
  fi
  [ "$(stat -c %u "$trial")" = "$wanted" ] || stat -c %u:%g "$trial"
  rm "$trial"
}

exec 4>&1
# A failure here is this command's alone, and shows in its status.
BROKEN=$WORK/broken.$$
command=$1
shift
case $command in
  ping) ;;
  list) wait_for_writers && list_tree "$TARGET" ;;
  root) stat -c '%u:%g %a' "$TARGET" ;;
  owner) forced_owner ;;
  room) room ;;
  remove) cd "$TARGET" && writing remove ;;
  drop-lost-found) is_ours "$TARGET/lost+found" || rmdir "$TARGET/lost+found" 2>/dev/null || : ;;
  rsync) cd "$TARGET" && writing rsync "$@" ;;
  flush) if [ -d "$TARGET" ]; then sync -f "$TARGET"; else sync "$TARGET"; fi ;;
  helper) wait_for_writers && writing run_helper "$@" ;;
  another-helper) writing run_helper "$@" ;;
  forget) wait_for_writers && rm -rf blocks ;;
  size) size_of "$TARGET" ;;
  digest) digest "$TARGET" "$@" ;;
  write) write_range "$TARGET" "$@" ;;
  *) exit 2 ;;
esac
