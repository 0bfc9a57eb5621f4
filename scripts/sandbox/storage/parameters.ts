import type { Volume } from '../../../src/model/objects.ts';
import { bytesOf } from '../../../src/model/quantity.ts';
import { DriverError } from './driver-error.ts';

/** What a class of the simulated driver may set. A volume keeps them as its attributes. */
export interface Parameters {
  /** `restart`: the filesystem grows only as a pod starts. `offline`: the disk grows only detached. `none`: no resizer. */
  expansion?: 'online' | 'restart' | 'offline' | 'none';
  /** How an `offline` disk refuses to grow while attached, as `CODE: text`. Default: with FailedPrecondition. */
  attachedError?: string;
  /** `none`: the provider grows the filesystem with the disk, and the kubelet has no part in it. */
  nodeExpansion?: 'none';
  /** `new` has allocatedResourceStatuses. Default: `new` from Kubernetes 1.32. */
  statusFormat?: 'old' | 'new';
  /** A sidecar's first pause after a failure. It doubles, up to five minutes. Default 1. */
  retrySeconds?: string;
  /** The least time between two expansions, counted from the volume's MODIFIED_AT annotation. */
  cooldownSeconds?: string;
  /** How long the provider takes to make a disk. Default 0. */
  createSeconds?: string;
  /** A volume with a data source is bound at once, and can't be attached for this long, as with Longhorn. */
  cloneSeconds?: string;
  /** How long the provisioner waits for each answer. Default 10. */
  callSeconds?: string;
  roundTo?: string;
  maxSize?: string;
  /** `node`: only the node that it was made on can reach it. Default: its zone can. */
  scope?: 'zone' | 'node';
  /** `real`: a filesystem of its own, in memory. Default: a directory with no limit. */
  limits?: 'real';
  bytesPerInode?: string;
  /** Defaults: STS_SANDBOX_ATTACH_SECONDS and STS_SANDBOX_DETACH_SECONDS, or 0. */
  attachSeconds?: string;
  detachSeconds?: string;
  /**
   * Makes folders of an NFS share in place of disks. Takes `{namespace}`, `{name}`, `{volume}`, `{annotation KEY}`
   * and `{label KEY}`. What the claim lacks is an empty string.
   */
  pathPattern?: string;
  /** `refused`: only one pod at a time can mount it, even on one node. */
  secondMount?: 'refused';
  /** `refused`: a container that mounts it writable can't give files away, and `fsGroup` is not applied. */
  chown?: 'refused';
  /** The octal mode that each mount gives the volume's top folder. */
  rootMode?: string;
}

/** Holds the parameters, as JSON, of a volume that has no CSI attributes. */
export const PARAMETERS = 'sandbox.test/parameters';
/** On a volume whose data is still being cloned: when that ends. */
export const CLONED_AT = 'sandbox.test/cloned-at';
export const MODIFIED_AT = 'sandbox.test/modified-at';

export const parametersOf = (volume: Volume | undefined): Parameters =>
  volume?.spec.csi?.volumeAttributes ?? (JSON.parse(volume?.metadata.annotations?.[PARAMETERS] ?? '{}') as Parameters);

export function statusFormatOf(volume: Volume, kubernetes: string): 'old' | 'new' {
  return parametersOf(volume).statusFormat ?? (Number(kubernetes.split('.')[1]) >= 32 ? 'new' : 'old');
}

export function diskSize(request: string | undefined, { roundTo = '1Mi', maxSize = '64Ti' }: Parameters): bigint {
  const step = bytesOf(roundTo);
  const size = ((bytesOf(request) + step - 1n) / step) * step;
  if (size > bytesOf(maxSize)) throw new DriverError('OutOfRange', `disks hold at most ${maxSize}`);
  return size;
}
