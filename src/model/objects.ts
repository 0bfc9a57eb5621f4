import type * as k8s from '@kubernetes/client-node';

/** A client-node type as the API server sends it: times are strings, and unknown fields are kept. */
export type Raw<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Raw<Item>[]
    : T extends object
      ? { [Key in keyof T]: Raw<T[Key]> }
      : T;

export type Metadata = Raw<k8s.V1ObjectMeta> & { name: string };
export type Labels = Record<string, string>;

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata: Metadata;
}

type Named<T> = Omit<Raw<T>, 'metadata'> & KubeObject;
type WithSpec<T extends { spec?: unknown }> = Omit<Named<T>, 'spec'> & { spec: Raw<NonNullable<T['spec']>> };

export type StatefulSet = WithSpec<k8s.V1StatefulSet>;
export type Pod = WithSpec<k8s.V1Pod>;
export type Claim = WithSpec<k8s.V1PersistentVolumeClaim>;
export type Volume = WithSpec<k8s.V1PersistentVolume>;
export type Node = Named<k8s.V1Node>;
export type StorageClass = Named<k8s.V1StorageClass>;
export type VolumeAttributesClass = KubeObject & { driverName: string; parameters?: Labels };
export type PodDisruptionBudget = Named<k8s.V1PodDisruptionBudget>;
export type ResourceQuota = Named<k8s.V1ResourceQuota>;
export type LimitRange = KubeObject & {
  spec?: { limits?: { type: string; min?: Labels; max?: Labels; maxLimitRequestRatio?: Labels }[] };
};
export type Namespace = Named<k8s.V1Namespace>;
export type CsiNode = WithSpec<k8s.V1CSINode>;
export type CsiDriver = WithSpec<k8s.V1CSIDriver>;
export type VolumeAttachment = WithSpec<k8s.V1VolumeAttachment>;
export type ClusterEvent = Named<k8s.CoreV1Event>;
export type ConfigMap = Named<k8s.V1ConfigMap>;
export type Secret = Named<k8s.V1Secret>;
export type Service = Named<k8s.V1Service>;
export type Lease = WithSpec<k8s.V1Lease>;
export type Deployment = WithSpec<k8s.V1Deployment>;
export type BatchJob = WithSpec<k8s.V1Job>;
export type CronJob = WithSpec<k8s.V1CronJob>;
export type Role = Named<k8s.V1Role>;
export type RoleBinding = Named<k8s.V1RoleBinding>;
export type NetworkPolicy = KubeObject & { spec: Record<string, unknown> };
export type VolumeSnapshotClass = KubeObject & { driver: string; deletionPolicy: string };
export type VolumeSnapshot = KubeObject & {
  spec: { source: { persistentVolumeClaimName?: string }; volumeSnapshotClassName?: string };
  status?: {
    boundVolumeSnapshotContentName?: string;
    readyToUse?: boolean;
    creationTime?: string;
    restoreSize?: string;
    error?: { message?: string };
  };
};
/** An operator's or a GitOps tool's own resource. */
export type CustomObject = KubeObject & { spec?: Record<string, unknown>; status?: Record<string, unknown> };

export type PodSpec = Pod['spec'];
export type ClaimTemplate = Raw<k8s.V1PersistentVolumeClaim>;
export type LabelSelector = Raw<k8s.V1LabelSelector>;
export type NodeSelectorRequirement = Raw<k8s.V1NodeSelectorRequirement>;
export type NodeSelectorTerm = Raw<k8s.V1NodeSelectorTerm>;
export type Toleration = Raw<k8s.V1Toleration>;

export interface ObjectRef {
  name: string;
  namespace?: string;
}
