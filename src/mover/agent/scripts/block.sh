# shellcheck shell=sh disable=SC2031,SC2154
# block.sh warm | changed | full: one pass over a block volume. What is equal already isn't written, so that a thin
# disk stays thin. Without the helper, only the final pass copies, range by range.
. "$SCRIPTS/base.sh"
. "$SCRIPTS/device.sh"
. "$SCRIPTS/helper.sh"
. "$SCRIPTS/link.sh"
. "$SCRIPTS/progress.sh"
. "$SCRIPTS/rates.sh"

target_digest() { on_target digest "$offset" "$length" </dev/null; }

copy_range() {
  target_digest >"digest.$stream" &
  asked=$!
  wanted=$(digest "$SOURCE" "$offset" "$length") || fail io "The old volume can't be read. $(tail -n 1 errors)"
  wait "$asked" || fail transfer "$(tail -n 2 errors)"
  [ "$(cat "digest.$stream")" != "$wanted" ] || return 0
  must read_range "$SOURCE" "$offset" "$length" | must on_target write "$offset"
  intact || fail transfer "$(tail -n 2 errors)"
  found=$(target_digest) || fail transfer "$(tail -n 2 errors)"
  [ "$found" = "$wanted" ] || fail mismatch "the $length bytes at offset $offset"
}

take_ranges() {
  offset=0
  while [ "$offset" -lt "$size" ] && [ ! -e failure ]; do
    length=$((size - offset < range ? size - offset : range))
    if claim "ranges/$offset"; then
      copy_range
      echo "$length" >>finished
    fi
    offset=$((offset + length))
  done
}

copy_ranges() {
  mib=$((size / 1048576 / STREAMS))
  range=$(((mib < 4 ? 4 : mib > 128 ? 128 : mib) * 1048576))
  mkdir ranges
  in_streams take_ranges
}

copy_device() {
  stage copying "total=$size entries=1 large=$large"
  keep_reporting &
  if has_helper; then compare device "$size"; else copy_ranges; fi
  [ "$(awk '{ sum += $1 } END { printf "%.0f", sum }' finished)" = "$size" ] || fail internal 'A range was left out.'
}

warm_pass() {
  wrote=0 rewritten=0
  if has_helper; then
    limit_bandwidth
    copy_device
    flush_and_measure
  fi
  : >stuck
  summarise "$wrote" "trust=none bytes=$size largeBytes=$large writes=$rewritten" \
    "bytesBehind=$((large > 0 ? rewritten : size)) largeBehind=$rewritten"
}

rm -f "$BROKEN" meter.* tally
size=$(size_of "$SOURCE") || fail unreadable "$(tail -n 1 errors)"
room=$(on_target size </dev/null) || fail transfer "$(tail -n 2 errors)"
[ "$size" -le "$room" ] || fail bytes "$size $room"
if has_helper; then large=$size; else large=0; fi

if [ "$1" = warm ]; then
  warm_pass
else
  if [ "$1" = full ]; then forget_digests; fi
  copy_device
  flush_target
  conclude_pass "$size"
fi
: >passed
