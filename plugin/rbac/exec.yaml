# For --app and --app-file, beside the role of their command. It can run anything in a database's pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-exec
rules:
  - { apiGroups: [''], resources: ['pods/exec'], verbs: [get, create] }
