name: galera
hasLeader: true
state: exit 1
