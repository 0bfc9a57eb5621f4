# For --snapshot-first, beside the role of its command, and --strategy snapshot, beside the migrate role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-snapshot
rules:
  - { apiGroups: ['snapshot.storage.k8s.io'], resources: ['volumesnapshotclasses'], verbs: [list] }
  - { apiGroups: ['snapshot.storage.k8s.io'], resources: ['volumesnapshots'], verbs: [get, list, create, delete] }
