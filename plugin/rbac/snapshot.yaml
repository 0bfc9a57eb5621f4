# For --snapshot-first and --strategy snapshot. Grant it with the role of the command; --strategy snapshot needs the migrate role.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-snapshot
rules:
  - { apiGroups: ['snapshot.storage.k8s.io'], resources: ['volumesnapshotclasses'], verbs: [list] }
  - { apiGroups: ['snapshot.storage.k8s.io'], resources: ['volumesnapshotcontents'], verbs: [patch] }
  - { apiGroups: ['snapshot.storage.k8s.io'], resources: ['volumesnapshots'], verbs: [get, list, create, delete] }
