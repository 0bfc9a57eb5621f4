# For the volume usage in status. nodes/proxy gives access to the whole kubelet API: grant it to administrators only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-usage
rules:
  - { apiGroups: [''], resources: ['nodes/proxy'], verbs: [get] }
