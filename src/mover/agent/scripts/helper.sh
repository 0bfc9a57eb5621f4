# shellcheck shell=sh disable=SC2034,SC2154
# Large files and block devices are copied block by block, by the helper in ../blocks, if both ends can run it.

has_helper() { [ "${HELPER:-}" = yes ]; }

# A file of this size or more is the helper's.
if has_helper; then export LARGE=1048576; else export LARGE=1e30; fi

# Each stream has a helper of its own on the receiver.
MEMORY_FOR_STREAMS=$((512 * 1048576))

# compare files LIST | device SIZE: what it read and wrote goes in "tally".
compare() {
  rm -f helper-failure
  # A whole copy of files takes every stream. A later pass sends too little to make up for starting them.
  links=1
  if [ "$1" = files ] && [ ! -e summary ] && [ "${MEMORY_LIMIT:-$MEMORY_FOR_STREAMS}" -ge "$MEMORY_FOR_STREAMS" ]; then links=$STREAMS; fi
  # shellcheck disable=SC2016 # Expanded by the receiver.
  if remote; then set -- "$@" ssh -F ssh_config -S 'link.{link}' receiver 'sh "$SCRIPTS/target.sh" {helper} serve'; fi
  if ! LINKS=$links LIMIT_KIB=$limit run_helper "$@" </dev/null 2>helper-errors; then
    [ -s helper-failure ] || fail transfer "The program that copies blocks ended. $(tail -n 2 helper-errors)"
    read -r cause message <helper-failure
    fail "$cause" "$message"
  fi
  rm -f meter.blocks
  read -r compared _ <tally
  echo "$compared" >>finished
}

forget_digests() { on_target forget </dev/null || fail transfer "$(tail -n 2 errors)"; }

# Once a flush has failed, the disk may not have what the helper read back.
flush_target() {
  on_target flush </dev/null 2>flush-errors && return
  on_target forget </dev/null 2>/dev/null || :
  judge_errors flush-errors
  fail transfer "The new volume could not be flushed. $(tail -n 1 flush-errors)"
}

# Flushes, and keeps the rates of the helper. Sets $rewritten to what it wrote, unless that was the first copy.
flush_and_measure() {
  clock
  flush_began=$now rewritten=0
  flush_target
  [ -s tally ] || return 0
  clock
  read -r compared wrote spent <tally
  if [ $((wrote * 2)) -gt "$compared" ]; then
    keep_rate write "$wrote" $((spent + now - flush_began))
  elif [ "$compared" -gt 0 ]; then
    # The latest counts, unless it read far less: the page cache and the load come and go.
    keep_rate scan "$compared" "$spent" 4
  fi
  if [ -e summary ]; then rewritten=$wrote; fi
}

# conclude_pass BYTES: what the final pass has to tell.
conclude_pass() {
  wrote=''
  if [ -s tally ]; then read -r _ wrote _ <tally; fi
  note verified "verified=$1${wrote:+ wrote=$wrote}"
}
