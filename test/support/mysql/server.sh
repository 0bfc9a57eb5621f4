#!/bin/bash
# Starts MySQL or MariaDB: with GROUP_SEEDS as a member of a replication group, or else as PRIMARY or its replica.
set -eu
data=/data/mysql password=$(</secrets/password)
is_new=$([[ -e $data ]] || echo yes)
IFS=, read -ra seeds <<<"$GROUP_SEEDS"
address=${seeds[${POD_NAME##*-}]:-$POD_IP:${PRIMARY#*:}}
primary_host=${PRIMARY%:*} primary_port=${PRIMARY#*:}
cat >/tmp/my.cnf <<END
[mysqld]
datadir=$data
socket=$MYSQL_UNIX_PORT
pid_file=/tmp/mysql.pid
bind_address=${address%:*}
port=${address#*:}
report_host=${address%:*}
skip_name_resolve
server_id=$((0x$(md5sum <<<"$POD_NAME" | cut -c 1-7)))
log_bin=mysql-bin
relay_log=mysql-relay-bin
skip_slave_start
innodb_buffer_pool_size=32M
innodb_use_native_aio=0
innodb_doublewrite=0
loose_innodb_log_file_size=8M
loose_innodb_redo_log_capacity=32M
loose_mysqlx=OFF
END
cat >/tmp/first.sql <<END
set sql_log_bin = 0;
alter user root@localhost identified by '$password';
create database app;
create table app.writes (id int primary key);
create user app identified by '$password';
grant select, insert on app.* to app;
create user replicator identified by 'replicator';
grant replication slave on *.* to replicator;
END

if command -v mariadbd; then
  server=mariadbd client=mariadb
  follow="change master to master_host = '$primary_host', master_port = $primary_port, master_user = 'replicator',
    master_password = 'replicator', master_connect_retry = 1, master_use_gtid = slave_pos"
  [[ ! $is_new ]] || mariadb-install-db --defaults-file=/tmp/my.cnf --auth-root-authentication-method=normal --skip-test-db --skip-log-bin >/dev/null
else
  server=mysqld client=mysql
  follow="change replication source to source_host = '$primary_host', source_port = $primary_port, source_user = 'replicator',
    source_password = 'replicator', source_connect_retry = 1, source_retry_count = 1000, get_source_public_key = 1"
  [[ ! $is_new ]] || mysqld --defaults-file=/tmp/my.cnf --initialize-insecure
fi

if [[ $GROUP_SEEDS ]]; then
  # The MYSQL stack uses the server's own port. The default one would listen on every address.
  cat >>/tmp/my.cnf <<END
plugin_load_add=group_replication.so
plugin_load_add=auth_socket.so
gtid_mode=ON
enforce_gtid_consistency=ON
group_replication_group_name=aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa
group_replication_communication_stack=MYSQL
group_replication_local_address=$address
group_replication_group_seeds=$GROUP_SEEDS
group_replication_start_on_boot=OFF
read_only=ON
group_replication_recovery_get_public_key=ON
group_replication_member_expel_timeout=60
END
  cat >>/tmp/first.sql <<END
grant group_replication_stream, connection_admin on *.* to replicator;
grant select on performance_schema.* to app;
create user localroot@localhost identified with auth_socket as 'mysql';
grant all on *.* to localroot@localhost;
END
fi

sql() { MYSQL_PWD=$password $client --user root --unbuffered "$@"; }
await_recovery() { [[ ! ${SLOW_RECOVERY:-} ]] || until [[ -e /tmp/recover ]]; do sleep 0.2; done; }

has_group() {
  MYSQL_PWD=$password $client --user app --host "$primary_host" --port "$primary_port" --skip-column-names \
    -e 'select member_state from performance_schema.replication_group_members' | grep ONLINE
}

join_group() {
  local start="start group_replication user = 'replicator', password = 'replicator'"
  if [[ $is_new && $POD_NAME == *-0 ]]; then
    sql -e "set global group_replication_bootstrap_group = ON; $start; set global group_replication_bootstrap_group = OFF"
    return
  fi
  await_recovery
  [[ ! $is_new ]] || until has_group; do sleep 1; done
  until sql -e "$start"; do sleep 1; done
}

follow_primary() {
  [[ ! $is_new ]] || sql -e "$follow"
  # While this session has the lock, the replica receives the primary's writes and can't apply them.
  {
    echo "lock tables app.writes read; select 'locked';"
    await_recovery
  } | sql | {
    read -r _
    sql -e 'start replica'
    cat
  }
}

{
  until sql -e 'select 1' &>/dev/null; do sleep 0.3; done
  if [[ $GROUP_SEEDS ]]; then join_group; elif [[ $PRIMARY != "$POD_NAME".* ]]; then follow_primary; fi
} &
exec $server --defaults-file=/tmp/my.cnf ${is_new:+--init-file=/tmp/first.sql}
