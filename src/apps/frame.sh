#!/bin/sh
# Runs in the database's container: $1 is a profile's setup, and $2 one of its scripts. $3 is `read-only` if that
# script changes nothing.
# It uses only the shell itself, since that may be all there is.

sts_setup=$1 sts_script=$2 sts_mode=${3:-}

# secret NAME...: prints the first of these variables that is set, or the file that NAME_FILE names.
secret() {
  for sts_name; do
    eval "sts_value=\${$sts_name:-} sts_file=\${${sts_name}_FILE:-}"
    # shellcheck disable=SC2154
    if [ -z "$sts_value" ] && [ -r "$sts_file" ]; then IFS= read -r sts_value <"$sts_file" || :; fi
    if [ -n "$sts_value" ]; then
      printf %s "$sts_value"
      return
    fi
  done
}

# Whether $1 has the value of a variable that is named like a credential. It reads the output of `export -p`.
sts_reveals() {
  while IFS='=' read -r sts_name _; do
    sts_name=${sts_name##* }
    case $sts_name in
    PWD | OLDPWD | *_FILE | *[!A-Za-z0-9_]* | [0-9]*) ;;
    *PASS* | *_PWD | *SECRET* | *TOKEN* | *_AUTH | *COOKIE*)
      eval "sts_value=\${$sts_name:-}"
      case $sts_value in '' | yes | no | true | false) continue ;; esac
      case $1 in *"$sts_value"*) return 0 ;; esac
      ;;
    esac
  done
  return 1
}

# Sets sts_children to the child processes of $1, other than the watcher.
sts_find_children() {
  sts_children=''
  for sts_file in /proc/[0-9]*/stat; do
    read -r sts_line <"$sts_file" || continue
    case ${sts_line##*) } in
    ?" $1 "*) [ "${sts_line%% *}" = "$sts_watcher" ] || sts_children="$sts_children ${sts_line%% *}" ;;
    esac
  done
}

# Kills the processes under $1 that have no children, or all of them if $2 is `all`. An orphan would go to the
# container's process 1, and if that is PostgreSQL, it restarts when any child dies of a signal.
sts_kill_leaves() {
  kill -s URG "$1"
  kill -s STOP "$1"
  sts_find_children "$1"
  if [ -z "$sts_children" ] || [ "$2" = all ]; then kill -s KILL "$1"; else kill -s CONT "$1"; fi
  for sts_child in $sts_children; do sts_kill_leaves "$sts_child" "$2"; done
}

# Kubernetes can't end an exec, so the plugin sends a line when the time is up. If the plugin hangs up instead, a script
# that changes something is left to finish.
sts_watch() {
  read -r _ || [ "$sts_mode" = read-only ] || return
  trap '' TERM
  read -r sts_watcher _ </proc/self/stat
  IFS=. read -r sts_began _ </proc/uptime
  kill -s URG $$
  sts_which=leaves sts_rounds=0
  while sts_find_children $$ && [ -n "$sts_children" ] && [ "$sts_which" = leaves ]; do
    # A loop in a subshell replaces each child that is killed, so in the end parents are killed too.
    IFS=. read -r sts_now _ </proc/uptime
    [ $((sts_rounds += 1)) -lt 20 ] || [ $((sts_now - sts_began)) -lt 3 ] || sts_which=all
    for sts_child in $sts_children; do sts_kill_leaves "$sts_child" "$sts_which"; done
  done
}

# From here on, the script isn't ended at its time limit.
uninterruptible() { kill "$sts_watcher" 2>/dev/null || :; }

# URG makes our two shells exit once their command has ended. Other processes ignore it.
sts_exit_on_urg() { trap 'wait; exit 1' URG; }

sts_exit_on_urg
exec 9<&0 </dev/null
sts_watch <&9 >/dev/null 2>&1 &
sts_watcher=$!
exec 9<&-

eval "$sts_setup" >/dev/null 2>&1
sts_output=$(
  exec 2>&1
  sts_exit_on_urg
  eval "$sts_script"
)
sts_code=$?
uninterruptible
wait "$sts_watcher" 2>/dev/null

printf '%s\n' "$sts_output" | while IFS= read -r sts_line; do
  case $sts_line in
  role=* | leader=* | healthy=* | position=* | target=* | members=* | cluster=* | shard=* | id=* | stoppable=* | emptiable=* | switchover=* | elects=* | unit=*) ;;
  data=/*) sts_line=data=$(cd -P "${sts_line#data=}" 2>/dev/null && pwd -P) ;;
  data=*) continue ;;
  *) if export -p | sts_reveals "$sts_line"; then sts_line='note=(withheld, since it has a credential)'; fi ;;
  esac
  printf '%s\n' "$sts_line"
done
echo "sts-exit=$sts_code"
