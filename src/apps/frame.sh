#!/bin/sh
# Runs in the database's container: $1 is a profile's setup, and $2 one of its scripts.
# It uses only the shell itself, since that may be all there is.

sts_setup=$1 sts_script=$2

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

eval "$sts_setup" >/dev/null 2>&1
sts_output=$( (eval "$sts_script") 2>&1 </dev/null)
sts_code=$?

printf '%s\n' "$sts_output" | while IFS= read -r sts_line; do
  case $sts_line in
  role=* | leader=* | healthy=* | position=* | target=* | members=* | cluster=* | id=* | stoppable=* | emptiable=* | switchover=*) ;;
  data=/*) sts_line=data=$(cd -P "${sts_line#data=}" 2>/dev/null && pwd -P) ;;
  data=*) continue ;;
  *) if export -p | sts_reveals "$sts_line"; then sts_line='note=(withheld, since it has a credential)'; fi ;;
  esac
  printf '%s\n' "$sts_line"
done
echo "sts-exit=$sts_code"
