#!/bin/bash
# Starts a node as charts do: the first ordinal founds the cluster if it has no data and no peer answers.
set -eu
data=/data/mysql
mkdir -p "$data"
cat >"$MARIADB_HOME/my.cnf" <<END
[client]
socket=/tmp/mysql.sock
[mysqld]
datadir=$data
socket=/tmp/mysql.sock
pid_file=/tmp/mysql.pid
bind_address=$POD_IP
port=13306
skip_name_resolve
binlog_format=ROW
innodb_autoinc_lock_mode=2
innodb_buffer_pool_size=32M
innodb_log_file_size=8M
innodb_use_native_aio=0
wsrep_on=ON
wsrep_provider=/usr/lib/galera/libgalera_smm.so
wsrep_cluster_address=gcomm://$MEMBERS
wsrep_node_name=$POD_NAME
wsrep_node_address=$POD_IP
wsrep_sst_method=mariabackup
wsrep_sst_auth=root:$MARIADB_ROOT_PASSWORD
wsrep_provider_options="gcache.size=8M;gmcast.listen_addr=tcp://$POD_IP:4567;ist.recv_bind=$POD_IP;evs.suspect_timeout=PT20S;evs.inactive_timeout=PT40S;evs.install_timeout=PT40S"
[sst]
sockopt=bind=$POD_IP
END

a_peer_answers() {
  for member in ${MEMBERS//,/ }; do (: <>"/dev/tcp/$member/4567") 2>/dev/null && return; done
}

if [[ $POD_NAME == *-0 && ! -e $data/mysql ]] && ! a_peer_answers; then
  mariadb-install-db --auth-root-authentication-method=normal --skip-test-db --skip-name-resolve --wsrep-on=OFF >/dev/null
  cat >/tmp/first.sql <<END
delete from mysql.global_priv where user = 'root' and host <> 'localhost';
flush privileges;
alter user root@localhost identified by '$MARIADB_ROOT_PASSWORD';
create database app;
create table app.writes (id int primary key);
create user app identified by '$MARIADB_ROOT_PASSWORD';
grant all on app.* to app;
END
  { echo 'use mysql;' && cat /tmp/first.sql; } | mariadbd --bootstrap --wsrep-on=OFF
  exec mariadbd --wsrep-new-cluster
fi
until a_peer_answers; do sleep 0.5; done
exec mariadbd
