# shellcheck shell=sh disable=SC2154
# pass.sh warm | changed | full: one pass over a filesystem. The last two are the final pass.
#
# It can be killed at any moment. These files carry over to the next pass:
#   clean    the source's listing, for each entry that is known to be the same on the target
#   target   the target's listing
#   known    what plan.awk needs of those two, so that a final pass costs only one listing
#   touched  the work list, while the target is being changed and the other three are out of date
#   latest   the source's listing at the end of the last pass
#   busy     its lines for the files that may well change again
. "$SCRIPTS/base.sh"
. "$SCRIPTS/helper.sh"
. "$SCRIPTS/link.sh"
. "$SCRIPTS/listing.sh"
. "$SCRIPTS/progress.sh"
. "$SCRIPTS/rates.sh"
. "$SCRIPTS/room.sh"
. "$SCRIPTS/transfer.sh"

uid=$(id -u)
# Whom the new volume takes us for.
writer=${FORCED_OWNER%%:*}
writer=${writer:-$uid}
GROUP_IDS=$(id -G)
export USER_ID="$uid" GROUP_IDS STREAMS FILE_WEIGHT=32768

# ext4, XFS and btrfs move ctime on every change, a write through mmap to a flushed page included.
case $(stat -f -c %t "$SOURCE") in
  ef53 | 58465342 | 9123683[eE]) trust=ctime ;;
  *) trust=none ;;
esac

list_source() { list_tree "$SOURCE" 2>listing-errors; }

# While the application runs, entries vanish between find and stat.
judge_warm_listing() {
  judge_errors listing-errors
  said=$(grep -a -m 1 -E 'too long$' listing-errors) || return 0
  fail listing "$said"
}

list_target() {
  keep target.next on_target list </dev/null 2>target-errors || fail transfer "$(tail -n 3 target-errors)"
  judge_errors target-errors
  [ ! -s target-errors ] || fail listing "$(head -n 1 target-errors)"
}

# reconcile CANDIDATES VERDICT: a candidate is clean unless the target changed under it.
# VERDICT says what became of the entries in "touched": they were `checked`, or the pass was cut `short`.
reconcile() {
  list_target
  if has_helper; then on_target helper seal </dev/null 2>target-errors || fail transfer "$(tail -n 3 target-errors)"; fi
  keep disturbed program difference old=target target.next
  VERDICT=$2 keep reconciled program reconcile touched disturbed "$1" target.next
  keep clean.next sed -n 's/^+//p' reconciled
  keep known.next sed '/^+/d' reconciled
  mv clean.next clean
  mv known.next known
  mv target.next target
  rm touched
}

# Compares the listing on stdin with "clean", into "work" and "removals".
plan() {
  must program difference old=clean - | keep planned program plan known -
  keep work sed -n 's/^W //p' planned
  keep removals sed -n 's/^R //p' planned
}

refuse_foreign() {
  if [ -n "$FORCED_OWNER" ] && [ -z "${OWNERS_MAY_DIFFER:-}" ]; then
    said=$(program owners before)
    [ -z "$said" ] || fail owners "$said"
  fi
  [ "$uid" != 0 ] || return 0
  said=$(sed -n '/^F /{s/^F //p;q;}' planned)
  [ -z "$said" ] || fail unreadable "$said"
}

apply_removals() {
  [ -s removals ] || return 0
  keep removals.0 unescape removals
  on_target remove <removals.0 2>transfer-errors || give_up
}

# Entries can differ with the same size and mtime, which the first copy passes over.
copy_again() {
  if [ "$writer" = 0 ]; then copy_work "$1" --ignore-times --inplace; else copy_work "$1" --ignore-times; fi
  check_work
}

# remember_rate NAME PAUSED_SECONDS: of what rsync has just done.
remember_rate() {
  clock
  keep_rate "$1" "$list_weight" $((now - list_began - $2 * 1000))
}

copy_and_check_warm() {
  # With nothing to gain from a checksum now, one is enough: it proves the copy and times it.
  if [ "$trust" = none ] && [ -e summary ]; then export QUICK=yes; fi
  copy_work work --inplace
  [ -n "$limit" ] || remember_rate copy 0
  if [ -n "${QUICK:-}" ]; then
    judge_errors transfer-errors
    return
  fi
  check_work
  remember_rate check "$(awk '{ sum += $1 } END { print sum + 0 }' pauses)"
  # A file that is still being written would only differ again.
  keep moving cat unsettled
  if [ -e incomplete ]; then keep again cat unverified; else keep again sed '/^~/d' unverified; fi
  if grep -q -v '^d' again || [ -e incomplete ]; then
    must sed -n '/^~/p' unverified >>moving
    copy_again again
    judge_errors transfer-errors
  fi
  cat moving >>unverified
}

# note_busy DIFFERENCE LISTING
note_busy() {
  keep busy.next program busy busy "$@"
  mv busy.next busy
}

seconds_ago() { date -d "@$(($(date +%s) - $1))" '+%Y-%m-%d %H:%M:%S'; }

# summarise_files LISTING REWRITTEN_BYTES
summarise_files() {
  read -r bytes entries large <<END
$(program shares behind)
END
  writes=$(($2 + $(program growth behind target)))
  # Another pass can't spare the final one a look at the large files, only what it would write to them.
  summarise $((bytes - large + entries * FILE_WEIGHT + (large > 0 ? writes : 0))) "trust=$trust listMs=$list_ms" \
    "bytesBehind=$bytes filesBehind=$entries largeBehind=$large writes=$writes" \
    "$(program shares keys='bytesBusy= filesBusy= largeBusy=' union=1 behind busy)" \
    "$(program shares keys='bytes= files= largeBytes=' "$1")" "dataFiles=$(grep -a -c -v '^//d' "$1" || :)"
  mv "$1" latest
}

warm_pass() {
  limit_bandwidth
  if remote; then in_streams on_target ping </dev/null 2>transfer-errors || give_up; fi
  if [ -n "$limit" ]; then STREAMS=1; fi
  if [ -e touched ]; then reconcile clean short; fi

  # ctime is coarse, and is set when a write begins: an entry this fresh may change again without a sign.
  RECENT=$(seconds_ago 2) LATELY=$(seconds_ago 600)
  export RECENT LATELY
  # What changed before the first pass is judged once, so that a file which has settled since isn't found anew.
  if [ -e summary ]; then LATELY=never; fi
  clock
  listing_began=$now
  keep before list_source
  judge_warm_listing
  [ -e summary ] || check_means "$(wc -l <before)"
  plan <before
  clock
  list_ms=$((now - listing_began))
  refuse_foreign
  : >changed
  if [ -e latest ]; then keep changed program difference old=latest before; fi
  note_busy changed before
  : >stuck
  if [ ! -s work ] && [ ! -s removals ] && [ -e summary ]; then
    : >behind
    summarise_files before 0
    return
  fi
  check_room before

  # After the listing, never before: a write through mmap moves ctime only if its page was flushed since the last.
  sync -f "$SOURCE"
  cp work touched.next
  mv touched.next touched
  apply_removals
  : >unverified
  if [ -s work ]; then copy_and_check_warm; fi
  flush_and_measure

  keep after list_source
  judge_warm_listing
  keep changed program difference old=before after
  note_busy changed after
  if [ "$trust" = ctime ]; then
    keep judged program clean work unverified changed before
    keep candidates sed '/^!/d' judged
    keep stuck sed -n 's/^!//p' judged
    reconcile candidates checked
    keep changed program difference old=clean after
  else
    reconcile /dev/null checked
  fi
  keep behind sed -n 's/^+//p' changed
  summarise_files after "$rewritten"
}

final_pass() {
  if [ "$1" = full ] && [ -s clean ]; then
    : >clean
    : >>touched
  fi
  if [ "$1" = full ]; then forget_digests; fi
  if [ -e touched ]; then reconcile clean short; fi
  must list_source | must tee before | plan
  if [ -s listing-errors ]; then
    judge_errors listing-errors
    fail listing "$(head -n 1 listing-errors)"
  fi
  refuse_foreign
  [ -e summary ] || check_room before
  apply_removals
  if [ -s work ]; then
    copy_work work --inplace
    # The checksums need not wait for the disk.
    flush_target &
    flush=$!
    check_work
    wait "$flush"
    if [ ! -s unverified ] && [ ! -s unsettled ] && [ ! -e incomplete ]; then return; fi
    if [ -s unsettled ] || [ -e incomplete ]; then cp work again; else mv unverified again; fi
    copy_again again
    [ ! -e incomplete ] || give_up
    cat unsettled >>unverified
    [ ! -s unverified ] || fail mismatch "$(sed -n '$s/^[^.]* //p' unverified)"
  fi
  flush_target
}

rm -f "$BROKEN" meter.* tally
stage listing
keep_reporting &
check_root
if [ "$1" = warm ]; then
  warm_pass
else
  final_pass "$1"
  read -r _ bytes _ <<END
$(tail -n 1 planned)
END
  conclude_pass "$bytes"
fi
intact
: >passed
