# For cleanup. It can delete PVs, their data, and VolumeSnapshots.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-cleanup
rules:
  - { apiGroups: [''], resources: ['configmaps'], verbs: [get, list, create, update] }
  - { apiGroups: [''], resources: ['events'], verbs: [list, create] }
  - { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: [get, list, delete] }
  - { apiGroups: [''], resources: ['persistentvolumes'], verbs: [get, list, patch] }
  - { apiGroups: [''], resources: ['pods'], verbs: [get, list] }
  - { apiGroups: ['apps'], resources: ['deployments'], verbs: [get, list, watch] }
  - { apiGroups: ['apps'], resources: ['statefulsets'], verbs: [get, list] }
  - { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: [get, create, update, patch, delete] }
  - { apiGroups: ['snapshot.storage.k8s.io'], resources: ['volumesnapshots'], verbs: [get, list, delete] }
