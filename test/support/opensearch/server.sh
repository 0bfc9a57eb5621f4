#!/bin/bash
# Starts a node with only the module that serves HTTP, and without the launcher's own JVMs, to save CPU time.
set -eu
installed=/usr/local/libexec/opensearch home=/tmp/opensearch
mkdir -p $home/{bin,config,logs,modules,plugins}
cp -r $installed/modules/transport-netty4 $home/modules
ln -s $installed/lib $home/lib
cat >$home/config/log4j2.properties <<END
appender.console.type = Console
appender.console.name = console
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
END
cat >$home/config/opensearch.yml <<END
cluster.name: db
node.name: $POD_NAME
node.roles: [$ROLES]
network.host: $POD_IP
http.port: $OPENSEARCH_HTTP_PORT_NUMBER
transport.port: 19300
path.data: /data
discovery.seed_hosts: [$SEEDS]
cluster.initial_cluster_manager_nodes: [$MANAGERS]
cluster.routing.allocation.disk.threshold_enabled: false
bootstrap.system_call_filter: false
END
exec java -Xms160m -Xmx160m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xshare:auto \
  -Djava.security.manager=allow -Dlog4j2.disable.jmx=true -Dlog4j.shutdownHookEnabled=false -Dio.netty.noUnsafe=true \
  -Dopensearch.networkaddress.cache.ttl=0 -Dopensearch.networkaddress.cache.negative.ttl=0 \
  -Dopensearch.path.home=$home -Dopensearch.path.conf=$home/config -Dopensearch.distribution.type=tar \
  -cp "$installed/lib/*" org.opensearch.bootstrap.OpenSearch
