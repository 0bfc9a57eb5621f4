# parameters.ts says what each parameter does.
apiVersion: storage.k8s.io/v1
kind: CSIDriver
metadata: { name: disk.lab.test }
spec: { attachRequired: true }
---
# Zonal disks that grow while in use.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: standard, annotations: { storageclass.kubernetes.io/is-default-class: 'true' } }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
---
# The same, under another name.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: fast }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
---
# Can't grow.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: fixed }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
---
# Grows only while detached.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: offline }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { expansion: offline }
---
# Rounds sizes up to whole GiB, and refuses more than 4 GiB.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: capped }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { roundTo: 1Gi, maxSize: 4Gi }
---
# Provisions at once, in the first zone, wherever the pod is.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: immediate }
provisioner: disk.lab.test
volumeBindingMode: Immediate
allowVolumeExpansion: true
---
# Pinned to one node.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: local }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
parameters: { scope: node }
---
# Exists in one zone.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: zone-b-only }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
allowedTopologies: [{ matchLabelExpressions: [{ key: topology.disk.lab.test/zone, values: [zone-b] }] }]
---
# The disk grows while in use, and its filesystem when a pod next starts.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: restart }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { expansion: restart }
---
# Allows expansion, but nothing acts on it.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: no-resizer }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { expansion: none }
---
# Allows one change every six hours.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: cooldown }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { cooldownSeconds: '21600' }
---
# Reports expansion with conditions and events alone, as clusters before 1.32 do.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: old-status }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { statusFormat: old }
---
# Really holds only its size, and df says so.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: limited }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { limits: real }
---
# The same, with 64 inodes for each MiB.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: few-inodes }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { limits: real, bytesPerInode: '16384' }
---
# Takes as long to attach and detach as a quick cloud.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: slow-attach }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { attachSeconds: '3', detachSeconds: '3' }
---
# Takes a minute to make a disk, so that the provisioner's calls time out.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: slow-create }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { createSeconds: '60' }
---
# Binds a restored PVC at once, and refuses to attach it for a minute, as Longhorn does while it clones the data.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: slow-clone }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { cloneSeconds: '60' }
---
# The provider grows the filesystem with the disk.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: no-node-step }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { nodeExpansion: none }
---
# Folders of an NFS share, one for each claim.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: shared }
provisioner: disk.lab.test
parameters: { pathPattern: '{namespace}-{name}-{volume}' }
---
# The same, with the folder named by an annotation. A claim without it gets the namespace's whole folder.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: subdir }
provisioner: disk.lab.test
parameters: { pathPattern: '{namespace}/{annotation nfs.io/storage-path}' }
---
# A share on which not even root can give a file away.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: no-chown }
provisioner: disk.lab.test
parameters: { pathPattern: '{namespace}-{name}-{volume}', chown: refused }
---
# Pinned to one node, and mounted by one pod at a time.
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: { name: one-mount }
provisioner: disk.lab.test
volumeBindingMode: WaitForFirstConsumer
allowVolumeExpansion: true
parameters: { scope: node, secondMount: refused }
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: { name: silver }
driverName: disk.lab.test
parameters: { iops: '3000' }
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: { name: gold }
driverName: disk.lab.test
parameters: { iops: '16000' }
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttributesClass
metadata: { name: impossible }
driverName: disk.lab.test
parameters: { refusal: the disk type does not support that many IOPS }
