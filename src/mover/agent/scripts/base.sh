# shellcheck shell=sh
# Sourced by every script. All of them keep their state in $WORK.
set -eu
export LC_ALL=C TZ=UTC0
cd "$WORK"

# Milliseconds since boot, in $now.
clock() {
  read -r now _ </proc/uptime
  now=$((${now%.*} * 1000 + 1${now#*.} * 10 - 1000))
}

# say PHASE [KEY=VALUE...]: one report. Each repeats what is known, so that the log's last line tells everything.
say() {
  measured='' answers=''
  if [ -e summary ]; then read -r measured <summary; fi
  if [ -e standing ]; then read -r answers <standing; fi
  echo "mover phase=$1 ${measured:+$measured }${answers:+$answers }${2:+$2 }end"
}

# note FILE TEXT: replaces a file that another process may be reading.
note() {
  echo "$2" >"$1.next"
  mv "$1.next" "$1"
}

# fail CAUSE MESSAGE: the first failure is the one that gets reported.
fail() {
  [ -e "$WORK/failure" ] || printf '%s %s\n' "$1" "$2" >"$WORK/failure"
  exit 1
}

# Stops for errors that another try can't mend.
judge_errors() {
  for rule in 'space:No space left|uota exceeded' 'unreadable:Permission denied|not permitted' \
    'io:Input/output error|I/O error|Read-only file system' 'unsupported:ot supported'; do
    said=$(grep -a -E -m 1 "(${rule#*:})[a-z ]*( \([0-9]+\))?\$" "$1") || continue
    fail "${rule%%:*}" "$said"
  done
}

# A pipeline hides the failures of all its commands but the last, and not every sh has pipefail.
BROKEN=$WORK/broken
must() { "$@" || : >"$BROKEN"; }
intact() { [ ! -e "$BROKEN" ]; }

# keep FILE COMMAND...: cat does the writing, because awk can lose output to a full disk and exit 0.
keep() {
  kept=$1
  shift
  must "$@" | must cat >"$kept"
  intact
}

is_ours() { [ "$(stat -c %u "$1" 2>/dev/null)" = "$(id -u)" ]; }

program() {
  name=$1
  shift
  awk -f "$SCRIPTS/entry.awk" -f "$SCRIPTS/$name.awk" "$@"
}

# Turns escaped paths, one a line, into real ones that end in NUL.
unescape() {
  awk '!index($0, "\\")' "$1" | tr '\n' '\0'
  awk 'index($0, "\\")' "$1" | while IFS= read -r path; do printf '%b\0' "$path"; done
}

# Node is the image's own, or the one that the init container has put in the scratch space.
run_helper() { PATH=$WORK/bin:$PATH node --max-semi-space-size=4 "$SCRIPTS/helper.cjs" "$@"; }
