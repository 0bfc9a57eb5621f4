name: redis
hasLeader: true
state: exit 1
