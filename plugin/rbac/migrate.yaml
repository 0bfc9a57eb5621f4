# For migrate, apply, and resize by a copy or a rebuild. It also covers resume and rollback of any operation but a rename.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-migrate
rules:
  - { apiGroups: [''], resources: ['configmaps'], verbs: [get, list, create, update] }
  - { apiGroups: [''], resources: ['events'], verbs: [list, create] }
  - { apiGroups: [''], resources: ['limitranges'], verbs: [list] }
  - { apiGroups: [''], resources: ['namespaces'], verbs: [get, list] }
  - { apiGroups: [''], resources: ['nodes'], verbs: [get, list, patch] }
  - { apiGroups: [''], resources: ['persistentvolumeclaims'], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: [''], resources: ['persistentvolumes'], verbs: [get, list, patch] }
  - { apiGroups: [''], resources: ['pods'], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: [''], resources: ['pods/binding'], verbs: [create] }
  - { apiGroups: [''], resources: ['pods/eviction'], verbs: [create] }
  - { apiGroups: [''], resources: ['pods/log'], verbs: [get] }
  - { apiGroups: [''], resources: ['resourcequotas'], verbs: [list] }
  - { apiGroups: [''], resources: ['secrets'], verbs: [create, delete] }
  - { apiGroups: [''], resources: ['services'], verbs: [list] }
  - { apiGroups: ['apps'], resources: ['deployments'], verbs: [get, list, watch] }
  - { apiGroups: ['apps'], resources: ['statefulsets'], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: ['batch'], resources: ['cronjobs'], verbs: [list] }
  - { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: [get, create, update, patch, delete] }
  - { apiGroups: ['networking.k8s.io'], resources: ['networkpolicies'], verbs: [get, create, delete] }
  - { apiGroups: ['policy'], resources: ['poddisruptionbudgets'], verbs: [list] }
  - { apiGroups: ['snapshot.storage.k8s.io'], resources: ['volumesnapshotclasses'], verbs: [list] }
  - { apiGroups: ['storage.k8s.io'], resources: ['csidrivers'], verbs: [list] }
  - { apiGroups: ['storage.k8s.io'], resources: ['csinodes'], verbs: [list] }
  - { apiGroups: ['storage.k8s.io'], resources: ['storageclasses'], verbs: [get, list] }
  - { apiGroups: ['storage.k8s.io'], resources: ['volumeattachments'], verbs: [get] }
  - { apiGroups: ['storage.k8s.io'], resources: ['volumeattributesclasses'], verbs: [list] }
