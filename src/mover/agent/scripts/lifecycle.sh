# shellcheck shell=sh
# Sourced by a container's first process: however it ends, it says why, in its log and its termination message.

# File names can end up in here, so nothing but reports may reach the log.
exec 2>>errors

conclude() { say "$@" | tee "$RESULT"; }

printable() { printf %s "$1" | tr '\n' ' ' | tr -c ' -~' '?' | cut -c 1-600; }

report_failure() {
  cause=internal
  message=$(tail -n 2 errors)
  if [ -s failure ]; then
    cause=$(head -n 1 failure | cut -d ' ' -f 1)
    message=$(sed '1s/^[^ ]* //' failure)
  fi
  conclude failed "cause=$cause message=$(printable "$message")"
}

on_exit() {
  status=$?
  set +e
  tidy
  [ "$status" = 0 ] || report_failure
  exit "$status"
}
tidy() { :; }
trap on_exit EXIT
trap 'fail stopped "The mover was told to stop."' TERM INT

need() {
  for tool; do
    command -v "$tool" >/dev/null || fail tools "The image has no $tool."
  done
}

check_tools() {
  need awk cat chown cut date dd df find grep head id mkfifo mv rm sed setsid sha256sum sleep stat sync tail tee tr wc xargs rsync
  abilities=$(rsync --version)
  for ability in hardlinks ACLs xattrs inplace; do
    case $abilities in
      *"no $ability"*) fail tools "The image's rsync was built without $ability." ;;
    esac
  done
  rsync --modify-window=-1 --sparse --inplace --ignore-missing-args --dry-run "$SCRIPTS/base.sh" trial >/dev/null ||
    fail tools "The image's rsync is too old: 3.1.3 or later is needed."
  { sleep 0.01 && sync -f "$SCRIPTS/base.sh" && date -d @0 && stat -c %z .; } >/dev/null ||
    fail tools "The image's sleep, sync, date or stat lacks an option: $(tail -n 1 errors)"
}

check_device() {
  [ ! -b "$TARGET" ] || need blockdev
  dd if="$TARGET" of=/dev/null bs=4096 count=4096 iflag=skip_bytes,count_bytes,fullblock status=none ||
    fail unreadable "$(tail -n 1 errors)"
  [ -w "$TARGET" ] || fail unreadable "The new device can't be written."
}
