import fs from 'node:fs';
import path from 'node:path';
import { loadAll } from 'js-yaml';
import type { KubeObject } from '../../src/model/objects.ts';
import { Api, pathOf } from './api.ts';
import { NodeContext } from './context.ts';
import type { ControlPlane } from './control-plane.ts';
import type { Launch, Runtime } from './layout.ts';
import { runKubelets } from './node/kubelets.ts';
import { simulatedNode } from './node/node-object.ts';
import { runModifier } from './storage/modifier.ts';
import { runSidecars } from './storage/sidecars.ts';
import { until } from './until.ts';

const NODES = [
  { name: 'a1', zone: 'zone-a', pool: 'old' },
  { name: 'a2', zone: 'zone-a', pool: 'new' },
  { name: 'b1', zone: 'zone-b', pool: 'new' },
  { name: 'b2', zone: 'zone-b', pool: 'old' },
];

/** Simulates the kubelets and a CSI driver, and returns once pods can be scheduled. */
export async function simulate(launch: Launch, runtime: Runtime, plane: ControlPlane): Promise<void> {
  // Pods inherit it, and their files get the modes that they would on a node.
  process.umask(0o022);
  const api = new Api(plane.admin);
  const hasAttributesClasses = Boolean(await api.find(pathOf('volumeattributesclasses')));
  const storage = loadAll(fs.readFileSync(path.join(import.meta.dirname, 'storage/classes.yaml'), 'utf8'));
  const served = (storage as KubeObject[]).filter(
    ({ kind }) => hasAttributesClasses || kind !== 'VolumeAttributesClass',
  );
  await Promise.all(served.map((object) => api.apply(object)));

  const context = await new NodeContext(api, launch.dir, runtime, launch.kubernetes).start();
  await runSidecars(context);
  if (hasAttributesClasses) await runModifier(context);
  await runKubelets(context, plane);

  await Promise.all(NODES.map((node) => api.create(pathOf('nodes'), simulatedNode(node))));
  await until('the nodes to be ready', () =>
    NODES.map(({ name }) => context.nodes.get(name)).every((node) => node && !node.spec?.taints?.length),
  );
}
