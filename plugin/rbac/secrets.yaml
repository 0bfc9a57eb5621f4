# For checking that a pod's Secrets have the keys that it needs. It can read every Secret: grant it to administrators only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-secrets
rules:
  - { apiGroups: [''], resources: ['secrets'], verbs: [get] }
