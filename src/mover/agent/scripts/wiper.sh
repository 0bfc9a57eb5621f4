# shellcheck shell=sh
# Takes our copy off a new volume that no replica ran on. It ends as an inspector, which says what is left.
. "$SCRIPTS/base.sh"
. "$SCRIPTS/lifecycle.sh"
. "$SCRIPTS/device.sh"

STRETCH=268435456

# The report changes for as long as there is headway, which keeps the timeout off.
tell_headway() {
  while sleep 2; do say starting "left=$(sh "$SCRIPTS/target.sh" room | tr ' ' :)"; done
}

list_ours() {
  cd "$TARGET"
  find . -mindepth 1 -maxdepth 1 ! \( -name lost+found -type d \) -print0
  if [ ! -d lost+found ] || [ -L lost+found ]; then return; fi
  if is_ours lost+found; then chmod u+rwx lost+found; fi
  if [ -r lost+found ]; then find ./lost+found -mindepth 1 -maxdepth 1 -print0; fi
}

wipe_files() {
  tell_headway &
  teller=$!
  (list_ours) >ours
  sh "$SCRIPTS/target.sh" remove <ours || fail unreadable "$(tail -n 1 errors)"
  kill "$teller"
  sh "$SCRIPTS/target.sh" flush
}

wipe_device() {
  size=$(size_of "$TARGET")
  offset=0
  while [ "$offset" -lt "$size" ]; do
    head -c $((size - offset < STRETCH ? size - offset : STRETCH)) /dev/zero | write_range "$TARGET" "$offset"
    offset=$((offset + STRETCH))
    say starting "left=$((size - offset))"
  done
}

say starting
if [ -n "${BLOCK:-}" ]; then wipe_device; else wipe_files; fi
exec sh "$SCRIPTS/inspector.sh"
