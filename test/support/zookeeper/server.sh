#!/bin/bash
# Writes the configuration as the official image does, which allows only `srvr`, and `ruok` for the probe.
set -eu
data=/data/zookeeper
mkdir -p "$data/version-2"
echo $((${POD_NAME##*-} + 1)) >"$data/myid"
cat >/tmp/zoo.cfg <<END
dataDir=$data
tickTime=2000
initLimit=10
syncLimit=10
preAllocSize=1024
clientPort=$CLIENT_PORT
clientPortAddress=$POD_IP
admin.enableServer=false
4lw.commands.whitelist=srvr,ruok
END
tr ' ' '\n' <<<"$ZOO_SERVERS" >>/tmp/zoo.cfg

# A follower writes this file as it finishes synchronising. As a FIFO it blocks the write, like a disk that has stalled.
epoch=$data/version-2/currentEpoch.tmp
rm -f "$epoch"
if [[ ${SLOW_RECOVERY:-} ]]; then
  mkfifo "$epoch"
  {
    until [[ -e /tmp/recover ]]; do sleep 0.2; done
    { rm "$epoch" && sleep 1; } 3<>"$epoch"
  } &
fi

jars=$(printf '/usr/share/java/%s.jar:' zookeeper zookeeper-jute slf4j-api slf4j-simple metrics-core snappy-java commons-io netty-all)
exec java -Xmx64m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Dsun.net.inetaddr.ttl=0 \
  -Dsun.net.inetaddr.negative.ttl=0 -Dorg.slf4j.simpleLogger.defaultLogLevel=error -cp "$jars" \
  org.apache.zookeeper.server.quorum.QuorumPeerMain /tmp/zoo.cfg
