import { createHash } from 'node:crypto';
import { MANAGED_BY, OPERATION_LABEL, ROLE_LABEL, SET_LABEL } from '../../model/marks.ts';
import type { Labels } from '../../model/objects.ts';
import { storedName } from '../../model/workload.ts';

export interface OperationRef {
  id: string;
  /** The StatefulSet's name. */
  set: string;
  /** The labels from `--mover-template`, which go on every object that the operation creates. */
  labels?: Labels;
}

/**
 * - `inspector` looks at the new volume, read-only, before any other may mount it.
 * - `source` mounts the old volume, drives the copy and reports.
 * - `receiver` mounts the new volume on another node.
 * - `probe` runs once, ahead of a source, without the old volume.
 * - `wiper` erases our copy from a statically provisioned PV that no replica ran on.
 */
export const MOVER_ROLES = ['inspector', 'source', 'receiver', 'probe', 'wiper'] as const;
export type MoverRole = (typeof MOVER_ROLES)[number];

export const MOVER_CONTAINER = 'mover';
export const LABEL_CHECK = 'label-check';
export const TRACKER = 'tracker';

/** Annotations on a mover: whose volume it copies. */
export const REPLICA_ANNOTATION = 'sts-storage/replica';
export const CLAIM_ANNOTATION = 'sts-storage/claim';
/** Annotation on a mover: a digest of the objects that it was made for. If one of them is replaced, so is the mover. */
export const MADE_FOR = 'sts-storage/made-for';
/** Annotation on a mover: the node that it is for. */
export const NODE_ANNOTATION = 'sts-storage/node';
/** Annotation on a source, which it reads through the downward API: `catch-up TOKEN` or `final HOLD VERIFY`. */
export const SIGNAL = 'sts-storage/signal';

export const digestOf = (...parts: unknown[]): string =>
  createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 10);

/** At most 63 characters, and never of the form `<template>-<set>-<ordinal>`, since it ends in a word. */
export function temporaryName(operationId: string, subject: string, role: string): string {
  const suffix = `-${digestOf(operationId, subject)}-${role}`;
  return (
    subject
      .replace('/', '-')
      .slice(0, 63 - suffix.length)
      .replace(/[.-]+$/, '') + suffix
  );
}

export const operationLabels = ({ id, set }: OperationRef): Labels => ({
  ...MANAGED_BY,
  [SET_LABEL]: storedName(set),
  [OPERATION_LABEL]: id,
});

export const temporaryLabels = (operation: OperationRef, role: string): Labels => ({
  ...operation.labels,
  ...operationLabels(operation),
  [ROLE_LABEL]: role,
});
