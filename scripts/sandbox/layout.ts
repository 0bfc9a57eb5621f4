import type { Connection } from './api.ts';

export interface SandboxOptions {
  /** Default: STS_SANDBOX_KUBERNETES, or 1.34.3. */
  kubernetes?: string;
  /**
   * With `none` there are no classes either, and Node objects stay exactly as a test writes them.
   * With `real`, the caller brings the nodes and the storage.
   */
  nodes?: 'simulated' | 'real' | 'none';
  /** `process`: the sandbox stops when the process that started it exits. `until-down`: it keeps running. */
  lifetime?: 'process' | 'until-down';
  /** The folder's name under .sandbox/run. Default: a random one. */
  name?: string;
  /** More flags for each program. */
  flags?: Partial<Record<'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler', string[]>>;
}

/** What the supervisor is started with. */
export interface Launch extends Required<SandboxOptions> {
  dir: string;
  etcdDir: string;
  programs: Record<'etcd' | 'kube-apiserver' | 'kube-controller-manager' | 'kube-scheduler' | 'kubectl', string>;
  runtime?: Runtime;
}

export interface Runtime {
  bwrap: string;
  nsenter: string;
  script: string;
  /** Only root can give pods their real users and capabilities. */
  users: 'real' | 'single';
}

/** What the supervisor writes to sandbox.json once everything is up. */
export interface Running {
  pid: number;
  admin: Connection;
  controlPort: number;
}

/** One line of record/NAMESPACE.jsonl: what the simulated nodes and disks did. */
export type RecordEntry = { at: number } & (
  | {
      type: 'started';
      pod: string;
      uid: string;
      node: string;
      container: string;
      labels: Record<string, string>;
      /** The name of the StatefulSet that the pod belongs to. */
      replicaOf?: string;
      logFile: string;
      /** `place` is on this machine. `held` is what was there, other than lost+found, as the container started. */
      mounts: { claim: string; volume: string; readOnly: boolean; place: string; held: string[] }[];
    }
  | { type: 'exited'; pod: string; uid: string; container: string; code: number }
  | { type: 'destroyed'; volume: string }
);

export const DRIVER = 'disk.lab.test';
export const ZONE_KEY = 'topology.disk.lab.test/zone';
export const TOOLS_IMAGE = 'lab.test/tools:1';
/** Like the default mover image, it has Node.js and nothing else. */
export const MOVER_IMAGE = 'lab.test/node:1';

/** A Node with this annotation is simulated. The value is a NodeState. */
export const NODE_STATE = 'sandbox.test/state';
/** `frozen`: the kubelet does nothing, but containers keep running. `not-ready`: the Node is also marked NotReady. */
export type NodeState = 'ready' | 'frozen' | 'not-ready';
export const ATTACH_LIMIT = 'sandbox.test/attach-limit';
