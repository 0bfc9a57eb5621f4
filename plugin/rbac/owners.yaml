# For reading the resources of operators and GitOps tools, and for --pause-owner and --pause-deployment.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-owners
rules:
  - { apiGroups: [''], resources: ['pods'], verbs: [list] }
  - { apiGroups: ['acid.zalan.do'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['apps'], resources: ['deployments'], verbs: [get, patch] }
  - { apiGroups: ['argoproj.io'], resources: ['applications'], verbs: [list] }
  - { apiGroups: ['cassandra.datastax.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['clickhouse-keeper.altinity.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['clickhouse.altinity.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['elasticsearch.k8s.elastic.co'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['helm.toolkit.fluxcd.io'], resources: ['helmreleases'], verbs: [get] }
  - { apiGroups: ['infra.yaook.cloud'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['k8s.mariadb.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['kustomize.toolkit.fluxcd.io'], resources: ['kustomizations'], verbs: [get] }
  - { apiGroups: ['logstash.k8s.elastic.co'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['monitoring.coreos.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['operator.victoriametrics.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['postgres-operator.crunchydata.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['psmdb.percona.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['pxc.percona.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['rabbitmq.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['redis.redis.opstreelabs.in'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['scylla.scylladb.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['upstream.pgv2.percona.com'], resources: ['*'], verbs: [get, patch] }
  - { apiGroups: ['yaook.cloud'], resources: ['*'], verbs: [get, patch] }
