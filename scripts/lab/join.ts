import type { ChildProcess } from 'node:child_process';
import fs from 'node:fs';
import type { Node } from '../../src/model/objects.ts';
import { pathOf, tolerate, type Api } from '../sandbox/api.ts';
import { ZONE_KEY } from '../sandbox/layout.ts';
import { until } from '../sandbox/until.ts';
import type { LabNode } from './layout.ts';
import { consoleLogOf } from './qemu.ts';

const BOOT_SECONDS = 1200;
const UNINITIALIZED = 'node.cloudprovider.kubernetes.io/uninitialized';

/** Sets up a new node as a cloud provider would, and returns once it can run pods with disks. */
export async function joinCluster(api: Api, node: LabNode, guest: ChildProcess): Promise<void> {
  const path = pathOf('nodes', undefined, node.name);
  const waitFor = (what: string, check: (found: Node) => unknown): Promise<unknown> =>
    until(
      `${node.name} to ${what}`,
      async () => {
        if (guest.exitCode !== null || guest.signalCode) {
          throw new Error(
            `The guest ${node.name} stopped:\n${fs.readFileSync(consoleLogOf(node), 'utf8').slice(-3000)}`,
          );
        }
        const found = await api.find<Node>(path);
        return found && check(found);
      },
      BOOT_SECONDS,
    );

  await waitFor('register', () => true);
  // QEMU forwards the kubelet's port from loopback.
  await api.patch(`${path}/status`, { status: { addresses: [{ type: 'InternalIP', address: '127.0.0.1' }] } });
  await waitFor('be initialized', ({ metadata: { resourceVersion }, spec }) => {
    const taints = spec?.taints?.filter(({ key }) => key !== UNINITIALIZED);
    return api.patch(path, { metadata: { resourceVersion }, spec: { taints } }).catch(tolerate(409));
  });
  await waitFor('be ready', ({ spec }) => !spec?.taints?.length);
  await waitFor('have the CSI driver', ({ metadata }) => metadata.labels?.[ZONE_KEY]);
}
