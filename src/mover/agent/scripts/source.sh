# shellcheck shell=sh disable=SC2154,SC3045
# The source mover. It makes warm passes until the file "signal" says `final HOLD VERIFY`, then makes the last one.
# `catch-up TOKEN` asks for warm passes now, and is answered when little is left.
. "$SCRIPTS/base.sh"
. "$SCRIPTS/lifecycle.sh"
. "$SCRIPTS/link.sh"

# A backlog that weighs less than this is not worth another pass.
LITTLE=$((32 * 1048576))
export MOVER=$$
pass='' script=pass
if [ -n "${BLOCK:-}" ]; then script=block; fi

tidy() {
  stop_pass
  close_link
}

read_signal() {
  order='' token='' verify=''
  read -r order token verify 2>/dev/null <"$SCRIPTS/signal" || :
}

# A pass has a process group of its own. Each of its processes holds a pipe, which tells when the last has gone.
start_pass() {
  rm -f passed failure ended
  : >errors
  { cat alive && : >ended; } &
  watcher=$!
  # This waits for the watcher, and in busybox the end of any earlier child interrupts it.
  command exec 9>alive || command exec 9>alive || exec 9>alive
  setsid sh "$SCRIPTS/$script.sh" "$1" &
  pass=$!
  exec 9>&-
}

stop_pass() {
  [ -n "$pass" ] || return 0
  # The leader first: it may not have made its group yet.
  [ -e ended ] || kill -s KILL "$pass" 2>/dev/null || :
  kill -s KILL -- "-$pass" 2>/dev/null || kill -KILL "-$pass" 2>/dev/null || :
  wait "$watcher" "$pass" 2>/dev/null || :
  pass=''
}

finish() {
  stop_pass
  note standing "hold=$token"
  start_pass "$verify"
  wait "$watcher"
  stop_pass
  [ -e passed ] || exit 1
  conclude 'done' "$(cat verified)"
  exit 0
}

# Every wait goes through here, so the final pass starts at once whatever else is under way.
listen() {
  read_signal
  if [ "$order" = final ]; then finish; fi
  if [ -n "$no_timed_read" ]; then sleep 0.04; else read -r -t 0.04 _ <&7 || :; fi
}

# rest MILLISECONDS: cut short by a new request.
rest() {
  clock
  wake=$((now + $1)) beat=$((now + 60000))
  while listen && clock && [ "$now" -lt "$wake" ] && [ "$token" = "$answering" ]; do
    # The kubelet rotates logs, and the newest one must not stay empty.
    if [ "$now" -gt "$beat" ]; then say resting && beat=$((now + 60000)); fi
  done
}

# Nobody may be watching for days, so a broken connection is tried again here.
warm_pass() {
  failures=0
  while :; do
    start_pass warm
    until [ -e ended ]; do listen; done
    stop_pass
    [ ! -e passed ] || return 0
    grep -q '^transfer ' failure && [ $((failures += 1)) -le 6 ] || exit 1
    rest $((1000 << failures))
  done
}

# Sets how long it $took, what it has $left, and whether it $gained a fifth on the pass before.
measured_pass() {
  clock
  began=$now previous=$left
  warm_pass
  clock
  took=$((now - began)) gained=yes
  read -r left <backlog
  if [ -n "$previous" ] && [ "$left" -gt $((previous * 8 / 10)) ]; then gained=no; fi
  if [ ! -s stuck ]; then doubts=0; elif [ $((doubts += 1)) -ge 3 ]; then fail mismatch "$(head -n 1 stuck)"; fi
}

# Passes, until what is left is little or stops shrinking.
catch_up() {
  read_signal
  answering=$token passes=0 left=''
  while :; do
    measured_pass
    passes=$((passes + 1))
    if [ "$doubts" -gt 0 ]; then continue; fi
    if [ "$left" -le "$LITTLE" ] || [ "$gained" = no ] || [ "$passes" -ge 10 ]; then break; fi
    # Some of it may only have been too fresh to judge.
    if [ "$passes" = 1 ] && [ "$took" -lt 3000 ]; then rest $((3000 - took)); fi
  done
  note standing "caughtUp=yes${answering:+ answered=$answering}"
  say resting
}

# Until the next request. The disk is in production, so a pass comes after a rest of 50 times its length, and after
# up to 16 times as long again while passes leave as much behind as they found.
keep_up() {
  ease=1
  while rest $((ease * (took < 400 ? 20000 : took * 50))) && [ "$token" = "$answering" ]; do
    measured_pass
    say resting
    if [ "$left" -le "$LITTLE" ] || [ "$gained" = yes ]; then ease=1; elif [ "$ease" -lt 16 ]; then ease=$((ease * 2)); fi
  done
}

say starting
check_tools
open_link
if run_helper check 2>/dev/null && { ! remote || on_target helper check </dev/null 2>/dev/null; }; then
  export HELPER=yes
fi
mkfifo alive silent
# Waiting on a pipe that stays silent costs no process, as sleep does. Not every sh can.
exec 7<>silent
no_timed_read=$({ read -r -t 0.01 _ <&7 || :; } 2>&1)
: >clean
: >target
: >touched
: >busy
# Root's passes see to lost+found like any directory. Another user can only remove the new volume's, while it is empty.
if [ -z "${BLOCK:-}" ] && [ "$(id -u)" != 0 ] && { [ ! -e "$SOURCE/lost+found" ] || is_ours "$SOURCE/lost+found"; }; then
  on_target drop-lost-found </dev/null
fi
export FORCED_OWNER=''
[ -n "${BLOCK:-}" ] || FORCED_OWNER=$(on_target owner </dev/null)
read_signal
if [ "$order" = final ]; then finish; fi
doubts=0
while :; do
  catch_up
  keep_up
done
