name: patroni
hasLeader: true
state: exit 1
