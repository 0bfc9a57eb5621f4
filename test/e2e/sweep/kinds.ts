// The crash sweep's scenarios for a Deployment and for an unused PVC.
import { expect } from 'vitest';
import { expectOnClass } from '../../support/kinds.ts';
import { AGREED } from '../../support/shorthand.ts';
import type { Scenario } from './scenarios.ts';

const TWO_NODES = { a1: { zone: 'zone-a' }, a2: { zone: 'zone-a' } };

const migration = (claim: string) => ({
  done: (world) => expectOnClass(world, claim, 'fast'),
  undone: (world) => expectOnClass(world, claim, 'standard'),
});

const isOn = (node: string) => async (world) =>
  expect((await world.pods('deployment/web')).map(({ spec }) => spec.nodeName)).toEqual([`${world.namespace}-${node}`]);

export const OTHER_KINDS: Record<string, Scenario> = {
  'migrate-deployment': {
    workload: 'deployment/web',
    // The garbage collector may delete the pod that holds the Deployment before we do.
    racesController: true,
    ...migration('data-web'),
    async given(world) {
      await world.nodes({ a1: TWO_NODES.a1 });
      await world.deployment();
      return `migrate deployment/web --to-class fast ${AGREED}`;
    },
  },
  'relocate-deployment': {
    workload: 'deployment/web',
    racesController: true,
    done: isOn('a2'),
    // A pod that is released without steering may start on either node.
    undone: (world) => expectOnClass(world, 'data-web', 'standard'),
    async given(world) {
      const { a1, a2 } = await world.nodes(TWO_NODES);
      await world.deployment({ on: a1 });
      return `relocate deployment/web --to-node ${a2} ${AGREED}`;
    },
  },
  'migrate-pvc': {
    workload: 'pvc/files',
    ...migration('files'),
    async given(world) {
      const { a1 } = await world.nodes({ a1: TWO_NODES.a1 });
      await world.unusedClaim('files', { class: 'standard' });
      return `migrate pvc/files --to-class fast --to-node ${a1} ${AGREED}`;
    },
  },
};
