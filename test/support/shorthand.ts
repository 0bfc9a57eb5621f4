import { expect } from 'vitest';
import { until } from '../../scripts/sandbox/until.ts';
import type { Match, Moment } from './fault-proxy.ts';
import type { RunOptions, World } from './world.ts';

export const AGREED = '--yes --settle 0s --timeout 3m';

/** Runs a command with `-o json`, which must exit 0. */
export async function succeeds(world: World, command: string, options?: RunOptions) {
  const result = await world.run(`${command} -o json`, options);
  expect(result.code, result.output).toBe(0);
  return result;
}

/** Runs a command until it is killed at a write. */
export async function killed(world: World, command: string, moment: Moment, match: Match) {
  const via = await world.proxy();
  via.kill(moment, match);
  await world.run(command, { via });
}

export const ids = (json) => json.findings.map(({ id }) => id);

/** Runs a command that the check `id` must refuse without one write, and returns that finding. */
export async function refused(world: World, command: string, id: string, options?: RunOptions) {
  const proxy = await world.proxy();
  const { code, json, output } = await world.run(`${command} --yes -o json`, { ...options, via: proxy });
  expect([code, json?.outcome, proxy.writes], output).toEqual([3, 'refused', []]);
  const finding = json.findings.find((each) => each.id === id && each.severity === 'error');
  expect(finding, output).toBeDefined();
  return finding;
}

const ofClaims = (pick) => async (world: World) => (await world.claims()).map(pick);
export const requests = ofClaims(({ spec }) => spec.resources.requests.storage);
export const capacities = ofClaims(({ status }) => status.capacity.storage);
export const classes = ofClaims(({ spec }) => spec.storageClassName);

export const podUids = async (world: World, set?: string) =>
  (await world.pods(set)).map(({ metadata }) => metadata.uid);
export const templateOf = async (world: World, set?: string) =>
  (await world.set(set)).spec.volumeClaimTemplates[0].spec;
export const volumeNameOf = async (world: World, claim: string) => (await world.claim(claim)).spec.volumeName;

/** A disruption budget for db, once its controller has counted. */
export async function budget(world: World, spec: object, name = 'db') {
  const object = { metadata: { name }, spec: { selector: { matchLabels: { app: 'db' } }, ...spec } };
  await world.apply({ apiVersion: 'policy/v1', kind: 'PodDisruptionBudget', ...object });
  await until('the budget to be counted', async () => {
    const { metadata, status } = await world.api.get(world.path('poddisruptionbudgets', name));
    return status?.observedGeneration === metadata.generation;
  });
}

/** Forbids new claims of a class, as a cluster that is leaving it might. Resolves to a function that allows them again. */
export async function retire(world: World, className: string) {
  const path = world.path('resourcequotas', 'retired');
  const hard = { [`${className}.storageclass.storage.k8s.io/persistentvolumeclaims`]: '0' };
  await world.apply({ apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'retired' }, spec: { hard } });
  await until('the quota to be counted', async () => (await world.api.get(path)).status?.used);
  return () => world.api.delete(path);
}

/** The replicas that the program has asked to evict, in order. */
export const evictedThrough = (proxy) => [
  ...new Set(proxy.writes.flatMap(({ path }) => /(db-\d)\/eviction/.exec(path)?.[1] ?? [])),
];

/** Matches the journal's write of a replica's phase. */
export const atPhase = (phase: string) => new RegExp(`^PUT \\S+/configmaps/.*\\\\"phase\\\\":\\\\"${phase}\\\\"`);
export const AT_EVICTION = /^POST \S+\/eviction/;
export const AT_OLD_CLAIM_DELETE = /^DELETE \S+\/persistentvolumeclaims\/data-db-\d+[? ]/;
export const AT_NEW_CLAIM_CREATE = /^POST \S+\/persistentvolumeclaims\b.*"name":"data-db-\d+"/;
export const AT_FORGETTING = /^PUT \S+\/configmaps\/.*\\"forgotten\\":true/;

/** Matches the write that lets a replica start, once it has been forgotten. */
export function atReleaseOfForgotten(): Match {
  let isForgotten = false;
  return ({ type, method, path, body }) => {
    isForgotten ||= AT_FORGETTING.test(`${method} ${path} ${body}`);
    return isForgotten && type === 'write' && /\/pods\/db-\d+(\?|$)/.test(path);
  };
}

/** Runs a command that the program printed, as a user would paste it. */
export async function paste(world, text) {
  const result = await world.exec(['sh', '-ec', text.split('\n').at(-1)]);
  expect(result.code, result.output).toBe(0);
}
