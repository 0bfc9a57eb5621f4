name: mongodb
hasLeader: true
state: exit 1
