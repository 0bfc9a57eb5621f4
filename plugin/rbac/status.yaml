# For status and history. They change nothing.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-status
rules:
  - { apiGroups: [''], resources: ['configmaps'], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: ['events'], verbs: [list] }
  - { apiGroups: [''], resources: ['namespaces'], verbs: [list] }
  - { apiGroups: [''], resources: ['nodes'], verbs: [get, list] }
  - { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: ['persistentvolumes'], verbs: [get, list] }
  - { apiGroups: [''], resources: ['pods'], verbs: [get, list, watch] }
  - { apiGroups: [''], resources: ['pods/log'], verbs: [get] }
  - { apiGroups: ['apps'], resources: ['deployments'], verbs: [get, list] }
  - { apiGroups: ['apps'], resources: ['statefulsets'], verbs: [get, list, watch] }
  - { apiGroups: ['apps.kruise.io'], resources: ['statefulsets'], verbs: [list] }
  - { apiGroups: ['batch'], resources: ['cronjobs'], verbs: [list] }
  - { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: [get, list] }
  - { apiGroups: ['snapshot.storage.k8s.io'], resources: ['volumesnapshots'], verbs: [list] }
  - { apiGroups: ['storage.k8s.io'], resources: ['csinodes'], verbs: [list] }
  - { apiGroups: ['storage.k8s.io'], resources: ['storageclasses'], verbs: [list] }
