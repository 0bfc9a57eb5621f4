# shellcheck shell=sh
# How fast each kind of work went in the warm passes, in weight a second, for the plugin's estimate.

# keep_rate NAME WEIGHT MILLISECONDS [SLACK]: counts unless an earlier one was of more than SLACK times the weight.
keep_rate() {
  largest=0
  if [ -e "rate.$1" ]; then read -r largest _ <"rate.$1"; fi
  [ $(($2 * ${4:-1})) -ge "$largest" ] || return 0
  note "rate.$1" "$2 $(($2 * 1000 / ($3 > 10 ? $3 : 10)))"
}

# summarise BACKLOG KEY=VALUE...: ends a warm pass. BACKLOG is the weight that another pass could take off the final one.
summarise() {
  note backlog "$1"
  shift
  for name in copy check scan write; do
    if [ -e "rate.$name" ] && read -r _ rate <"rate.$name"; then set -- "$@" "${name}Rate=$rate"; fi
  done
  note summary "passedAt=$(date +%s) blocks=${HELPER:-no} $*"
}
