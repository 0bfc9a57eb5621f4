# shellcheck shell=sh disable=SC2034,SC2154
# Copies and checksums the entries of a work list, in batches that several streams share.

# transfer BATCH OPTION...: the batch's entries and the directories above them, and nothing else.
transfer() {
  batch=$1
  shift
  if [ -n "$FORCED_OWNER" ]; then set -- "$@" --no-o --no-g; fi
  if [ "$writer" != "$uid" ]; then set -- --no-super "$@"; fi
  # The runtime sets SELinux labels itself.
  set -- -dlptgoDHAX --numeric-ids --filter='-x system.*' --filter='-x security.selinux' "$@"
  if [ -s "$batch" ]; then
    set -- "$@" --from0 --files-from="$WORK/$batch.0" --ignore-missing-args
  else
    # The root alone. Named in a list, it would bring all its children along.
    set -- "$@" --exclude='*'
  fi
  # 23 and 24 are for single entries, which then don't verify.
  to_target "$@" </dev/null 2>>transfer-errors || case $? in 23 | 24) : >incomplete ;; *) return 1 ;; esac
}

# copy_batch BATCH BYTES ENTRIES OPTION...
copy_batch() {
  batch=$1 meter=progress0
  if [ $(($2 / $3)) -gt 1048576 ]; then meter=progress2; fi
  shift 3
  if [ -e "$batch.sparse" ]; then set -- --sparse "$@"; fi
  transfer "$batch" --modify-window=-1 --info="$meter" ${limit:+--bwlimit=$limit} "$@" >"meter.$stream"
}

# check_batch BATCH BYTES ENTRIES --checksum | --size-only
# A comparison exits 0 whatever it finds, so every entry must be itemised as equal.
# Without --super, it would overlook owners unless it is root. A copy with --super can't fill a read-only directory.
check_batch() {
  clock
  began=$now
  transfer "$1" --dry-run --super "$4" -ii -8 --out-format='%i %n//%L' >"$1.items" || return
  # Reading for a checksum loads the disk as much as reading for a copy.
  [ -n "$limit" ] || return 0
  clock
  pause=$(($2 / 1024 / limit - (now - began) / 1000))
  if [ "$pause" -gt 0 ]; then
    sleep "$pause"
    echo "$pause" >>pauses
  fi
}

run_batch() {
  action=$1 number=$2 size=$3 entries=$4
  shift 4
  [ -e "batches/$number.0" ] || unescape "batches/$number" >"batches/$number.0"
  "$action" "batches/$number" "$size" "$entries" "$@" || return
  : >"meter.$stream"
  echo "$size" >>finished
}

take_batches() {
  task=$1
  shift
  while read -r number size entries <&8; do
    if [ "$number" = last ] || ! claim "batches/$number.$task"; then continue; fi
    intact && run_batch "$task" "$number" "$size" "$entries" "$@" || return
  done 8<batch-index
}

# each_batch ACTION OPTION...: directories go last, once nothing more changes their times.
each_batch() {
  if [ -e batches/1 ]; then in_streams take_batches "$@" || return; fi
  task=$1
  shift
  read -r _ size entries <<END
$(tail -n 1 batch-index)
END
  if [ "$entries" -gt 0 ]; then run_batch "$task" last "$size" "$entries" "$@"; fi
}

give_up() {
  judge_errors transfer-errors
  fail transfer "$(tail -n 3 transfer-errors)"
}

# copy_list LIST OPTION...
copy_list() {
  list=$1
  shift
  rm -rf batches incomplete
  mkdir batches
  : >transfer-errors
  read -r list_bytes list_entries _ <<END
$(program shares "$list")
END
  clock
  list_began=$now list_weight=$((list_bytes + list_entries * FILE_WEIGHT))
  WEIGHT=$list_weight keep batch-index program batches "$list"
  each_batch copy_batch "$@" || give_up
}

# check_list LIST REST BY: of the list that was just copied, what didn't verify goes into REST.
check_list() {
  : >pauses
  : >batches/last.items
  clock
  list_began=$now
  each_batch check_batch "$3" || give_up
  must cat batches/*.items | keep "$2" program unverified - "$1"
}

# copy_large LIST: the helper copies and verifies the contents, and rsync the rest. What is left goes in "unsettled".
copy_large() {
  : >unsettled
  [ -s "$1" ] || return 0
  compare files "$1" >copied
  keep sizeless sed 's/ [0-9]* / 0 /' copied
  if [ -s sizeless ]; then
    # So that it rewrites and relinks nothing, even if a file has changed since. Otherwise --sparse would empty it.
    copy_list sizeless --size-only --append --no-H --no-sparse --no-whole-file
    judge_errors transfer-errors
    check_list sizeless unsettled --size-only
    if [ -e incomplete ]; then cp sizeless unsettled; fi
  fi
  keep skipped program difference old=copied "$1"
  must sed -n 's/^+//p' skipped >>unsettled
}

# copy_work LIST OPTION...: rsync's share of it is then in "small", and has yet to be checked.
copy_work() {
  stage copying "$(program shares keys='total= entries= large=' "$1")"
  keep large program large want=1 "$1"
  keep small program large want=0 "$1"
  shift
  copy_large large
  copy_list small "$@"
}

# What didn't verify of that share goes in "unverified".
check_work() {
  stage verifying "total=$list_bytes entries=$list_entries"
  check_list small unverified --checksum
}
