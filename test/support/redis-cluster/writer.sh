#!/bin/bash
# Adds to a set in each shard in turn, until /tmp/stop exists. It keeps a connection for each, follows MOVED, and doesn't
# WAIT for replicas.
read -ra names <<<"$SETS"
read -ra nodes <<<"$SEEDS"
sockets=() hosts=() key=0
trap '' PIPE

send() { printf '%s\r\n' "$2" >&"$1" && read -rt 20 reply <&"$1"; }

until [ -e /tmp/stop ]; do
  shard=$((key % ${#names[@]})) socket=${sockets[key % ${#names[@]}]} reply=''
  if [ -z "$socket" ] && exec {socket}<>"/dev/tcp/${hosts[shard]:-${nodes[RANDOM % ${#nodes[@]}]}}/$PORT"; then
    send "$socket" "auth $PASSWORD"
  fi
  if [ -n "$socket" ] && send "$socket" "sadd ${names[shard]} $key" && [[ $reply == :* ]]; then
    echo "ack $((key++)) $EPOCHREALTIME"
    sockets[shard]=$socket
    # Nothing comes: this is a sleep that starts no process.
    read -rt 0.05 <&"$socket"
    continue
  fi
  [ -z "$socket" ] || exec {socket}>&-
  sockets[shard]='' hosts[shard]=''
  if [[ $reply =~ ^-MOVED\ [0-9]+\ (.*): ]]; then hosts[shard]=${BASH_REMATCH[1]}; else sleep 0.01; fi
done
