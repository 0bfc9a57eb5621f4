name: rabbitmq
hasLeader: true
state: exit 1
