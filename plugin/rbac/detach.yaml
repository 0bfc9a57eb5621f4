# For --detach and the watchdog, in addition to the role of the command. It can start a pod as any ServiceAccount: grant it to administrators only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-detach
rules:
  - { apiGroups: [''], resources: ['configmaps'], verbs: [get, list, create, patch] }
  - { apiGroups: [''], resources: ['namespaces'], verbs: [create] }
  - { apiGroups: [''], resources: ['pods'], verbs: [get, list] }
  - { apiGroups: [''], resources: ['secrets'], verbs: [create] }
  - { apiGroups: [''], resources: ['serviceaccounts'], verbs: [create] }
  - { apiGroups: ['batch'], resources: ['jobs'], verbs: [create] }
  - { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: [get, create, update, patch, delete] }
  - { apiGroups: ['rbac.authorization.k8s.io'], resources: ['clusterrolebindings'], verbs: [create] }
  - { apiGroups: ['rbac.authorization.k8s.io'], resources: ['clusterroles'], verbs: [get, list, create, patch, delete] }
  - { apiGroups: ['rbac.authorization.k8s.io'], resources: ['rolebindings'], verbs: [create] }
  - { apiGroups: ['rbac.authorization.k8s.io'], resources: ['roles'], verbs: [create] }
