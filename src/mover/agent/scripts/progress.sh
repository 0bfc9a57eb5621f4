# shellcheck shell=sh disable=SC2154
# A stage's progress is what its finished batches list in "finished", plus what rsync says of the running ones.

# stage PHASE [TOTALS]
stage() {
  clock
  : >finished
  note stage "$1 $now ${2:-}"
  say "$1" "${2:-}"
}

report_progress() {
  read -r phase began totals <stage
  clock
  done=$({
    cat finished
    for meter in meter.*; do
      tail -c 300 "$meter" | tr '\r' '\n' | awk '/%/ { bytes = $1 } END { gsub(/,/, "", bytes); print bytes }'
    done
  } 2>/dev/null | awk '{ sum += $1 } END { printf "%.0f", sum }')
  say "$phase" "${totals:+$totals }done=$done ms=$((now - began))"
}

# Every second at first, then every five. A pass never outlives the mover that started it.
keep_reporting() {
  exec 9>&-
  ticks=0
  while sleep 1; do
    kill -0 "$MOVER" 2>/dev/null || kill -s KILL 0
    ticks=$((ticks + 1))
    if [ "$ticks" -le 120 ] || [ $((ticks % 5)) = 0 ]; then report_progress || :; fi
  done
}
