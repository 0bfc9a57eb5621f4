# shellcheck shell=sh

# list_tree DIRECTORY: a line for each entry, parents first; entry.awk has the format. Errors go to stderr.
# No path holds "//", so that starts a record. The rare names that need escaping are set aside, to keep the rest fast.
list_tree() (
  format='//%A %h %d:%i %s %b %u:%g %z %n'
  odd=$WORK/odd.$$
  newline='
'
  : >"$odd"
  cd "$1" || exit
  # A lost+found that belongs to root is the filesystem's own, and a mover that isn't root can't make another.
  set -- -path ''
  if [ "$(id -u)" != 0 ] && [ -d lost+found ] && [ "$(stat -c %u lost+found)" = 0 ]; then
    # The inspector couldn't look into the new volume's, so nothing in it is ours to delete.
    if [ "$PWD" = "$TARGET" ] || [ ! -r lost+found ] || [ -z "$(ls -A lost+found)" ]; then
      set -- -path ./lost+found -prune
    fi
  fi
  # shellcheck disable=SC2016
  allowing 1 find . "$@" -o \( -path '*\\*' -o -path "*$newline*" \) \
    -exec sh -c 'printf "%s\0" "$@" >>"$0"' "$odd" {} + -o -print0 |
    allowing 123 xargs -0 -r stat -c "$format"
  if [ -s "$odd" ]; then allowing 123 xargs -0 stat -c "$format" <"$odd" | must program escape; fi
  rm "$odd"
  intact
)

# allowing STATUS COMMAND...: that status means "some entries failed", which the caller judges by stderr.
allowing() {
  allowed=$1
  shift
  "$@" || [ $? = "$allowed" ] || : >"$BROKEN"
}
