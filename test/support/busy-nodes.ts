import { TOOLS_IMAGE } from '../../scripts/sandbox/layout.ts';
import type { World } from './world.ts';

/** Reserves most of each node, so that the scheduler would choose any other. The sandbox's nodes have 16 CPUs and 64Gi. */
export async function makeBusy(world: World, ...nodes: string[]): Promise<void> {
  const container = { name: 'main', image: TOOLS_IMAGE, command: ['sleep', '86400'] };
  const containers = [{ ...container, resources: { requests: { cpu: '14', memory: '40Gi' } } }];
  for (const nodeName of nodes) {
    const spec = world.confine({ nodeName, containers, terminationGracePeriodSeconds: 0 });
    await world.api.create(world.path('pods'), { metadata: { generateName: 'busy-' }, spec });
  }
}
