# For --app and --app-file. Grant it with the command's role. It can run any command in a database's pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: sts-storage-exec
rules:
  - { apiGroups: [''], resources: ['pods/exec'], verbs: [get, create] }
