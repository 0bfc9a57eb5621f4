#!/bin/bash
# Adds to a set until /tmp/stop exists. Like most clients, it keeps to its master until that refuses or hangs up,
# and doesn't WAIT for replicas.
read -ra flags <<<"$CLIENT_FLAGS"
read -ra sentinels <<<"$SENTINELS"
master=db-0.db key=0
trap '' PIPE
mkfifo /tmp/commands /tmp/replies
until [ -e /tmp/stop ]; do
  redis-cli -h "$master" "${flags[@]}" </tmp/commands &>/tmp/replies &
  exec 3>/tmp/commands 4</tmp/replies
  while [ ! -e /tmp/stop ] && echo "sadd writes $((++key))" >&3 && read -r reply <&4 && [ "$reply" = 1 ]; do
    echo "ack $key $EPOCHREALTIME"
    # Nothing comes: this is a sleep that starts no process.
    read -rt 0.02 <&4
  done
  exec 3>&- 4<&-
  wait
  sleep 0.1
  [ -n "$SENTINELS" ] || continue
  found=$(redis-cli -h "${sentinels[key % ${#sentinels[@]}]}" -p 26379 sentinel get-master-addr-by-name main 2>&1 | head -n 1)
  [[ $found != db-?.db ]] || master=$found
done
