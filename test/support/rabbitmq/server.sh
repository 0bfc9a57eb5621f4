#!/bin/bash
# Starts a node as the cluster operator does: each joins the first ordinal, which joins nobody.
set -eu
read -ra ports <<<"$DISTRIBUTION_PORTS"
(umask 077 && echo "$CLUSTER_COOKIE" >"$HOME/.erlang.cookie")
first=${RABBITMQ_NODENAME//$POD_NAME/db-0}
if [ "$DISCOVERY" = kubernetes ]; then
  echo '[rabbitmq_peer_discovery_k8s].' >"$RABBITMQ_ENABLED_PLUGINS_FILE"
  formation="cluster_formation.peer_discovery_backend = k8s"$'\n'"cluster_formation.k8s.seed_node = $first"
else
  # Before 4.1, the Kubernetes plugin reads Endpoints, which the sandbox doesn't have.
  echo '[].' >"$RABBITMQ_ENABLED_PLUGINS_FILE"
  formation="cluster_formation.classic_config.nodes.1 = $first"
fi
cat >"$RABBITMQ_CONFIG_FILE" <<END
listeners.tcp.1 = $POD_IP:5672
distribution.listener.interface = $POD_IP
$formation
default_user = app
default_pass = $RABBITMQ_PASSWORD
raft.wal_max_size_bytes = 16000000
log.console = true
log.file = false
END
own_address="-kernel inet_dist_use_interface {${POD_IP//./,}}"
echo "CTL_ERL_ARGS='$RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS $own_address'" >"$RABBITMQ_CONF_ENV_FILE"
# Pods share one network, and so one port mapper. This makes it answer at the pod's address.
socat "TCP-LISTEN:$ERL_EPMD_PORT,bind=$POD_IP,reuseaddr,fork" "TCP:127.0.0.1:$ERL_EPMD_PORT" &
ERL_AFLAGS=$own_address RABBITMQ_DIST_PORT=${ports[${POD_NAME##*-}]} exec rabbitmq-server
