# For resize in place, with restarts if needed. --allow-copy, --allow-shrink and a rebuild need the migrate role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-resize
rules:
  - { apiGroups: [''], resources: ['configmaps'], verbs: [get, list, create, update] }
  - { apiGroups: [''], resources: ['events'], verbs: [list, create] }
  - { apiGroups: [''], resources: ['limitranges'], verbs: [list] }
  - { apiGroups: [''], resources: ['namespaces'], verbs: [get, list] }
  - { apiGroups: [''], resources: ['nodes'], verbs: [get, list, patch] }
  - { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: [get, list, watch, patch] }
  - { apiGroups: [''], resources: ['persistentvolumes'], verbs: [get, list] }
  - { apiGroups: [''], resources: ['pods'], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: [''], resources: ['pods/binding'], verbs: [create] }
  - { apiGroups: [''], resources: ['pods/eviction'], verbs: [create] }
  - { apiGroups: [''], resources: ['resourcequotas'], verbs: [list] }
  - { apiGroups: [''], resources: ['services'], verbs: [list] }
  - { apiGroups: ['apps'], resources: ['deployments'], verbs: [get, list, watch] }
  - { apiGroups: ['apps'], resources: ['statefulsets'], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: ['batch'], resources: ['cronjobs'], verbs: [list] }
  - { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: [get, create, update, patch, delete] }
  - { apiGroups: ['policy'], resources: ['poddisruptionbudgets'], verbs: [list] }
  - { apiGroups: ['snapshot.storage.k8s.io'], resources: ['volumesnapshotclasses'], verbs: [list] }
  - { apiGroups: ['storage.k8s.io'], resources: ['csidrivers'], verbs: [list] }
  - { apiGroups: ['storage.k8s.io'], resources: ['csinodes'], verbs: [list] }
  - { apiGroups: ['storage.k8s.io'], resources: ['storageclasses'], verbs: [get, list] }
  - { apiGroups: ['storage.k8s.io'], resources: ['volumeattachments'], verbs: [get] }
  - { apiGroups: ['storage.k8s.io'], resources: ['volumeattributesclasses'], verbs: [list] }
