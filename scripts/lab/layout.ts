import path from 'node:path';
import { SANDBOX_HOME } from '../sandbox/tools.ts';

export const LAB_HOME = path.join(SANDBOX_HOME, 'lab');
/** Mounted in each guest as /share. */
export const SHARE = path.join(LAB_HOME, 'share');
export const LOGS = path.join(SHARE, 'logs');
/** This file is created once the nodes are ready. */
export const KUBECONFIG = path.join(LAB_HOME, 'kubeconfig');
/** The name of the sandbox that is the lab's control plane. */
export const CONTROL_PLANE = 'lab';

export interface LabNode {
  name: string;
  zone: string;
  pool: string;
}

export const NODES: LabNode[] = [
  { name: 'a1', zone: 'zone-a', pool: 'old' },
  { name: 'a2', zone: 'zone-a', pool: 'new' },
  { name: 'b1', zone: 'zone-b', pool: 'new' },
];

/** The address of the `kubernetes` Service, and the only one outside the guests that they can reach. */
export const API_ADDRESS = '10.96.0.1';
