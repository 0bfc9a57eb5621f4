import { expect } from 'vitest';
import { pathOf } from '../../scripts/sandbox/api.ts';
import { isServing } from './rules.ts';
import * as shorthand from './shorthand.ts';

export const NOW = '--yes --settle 0s -o json';

export const nodesOf = async (world, set = 'db') => (await world.pods(set)).map(({ spec }) => spec.nodeName);

/** Each claim with its volume. Equal before and after, if no claim was replaced. */
export const bindingsOf = async (world) =>
  (await world.claims()).map(({ metadata, spec }) => `${metadata.uid} ${spec.volumeName}`);

/** Everything that a result says under one finding's id. */
export const said = ({ json }, id) =>
  json.findings.flatMap((each) => (each.id === id ? [each.message, each.fix] : [])).join('\n');

export const CORDON = /^PATCH \S*\/nodes\/.*unschedulable"(,"value")?:true/;

export const STEERING_POD = /^POST \S*\/pods\?.*"sts-storage\/role":"steering"/;

/** The nodes that the program cordoned, in order. */
export const cordonsThrough = (proxy) =>
  proxy.writes
    .filter(({ method, path, body, status }) => status === 200 && CORDON.test(`${method} ${path} ${body}`))
    .map(({ path }) => /nodes\/([^?]+)/.exec(path)[1]);

export const isCordoned = async (world, node) => (await world.node(node)).spec.unschedulable === true;

export const patchNode = (world, node, change) => world.api.patch(pathOf('nodes', undefined, node), change);

export const succeeds = (world, command, options) => shorthand.succeeds(world, `${command} --yes --settle 0s`, options);

/** Runs a command that must be refused without a single write. */
export async function isRefused(world, command) {
  const via = await world.proxy();
  const result = await world.run(`${command} ${NOW}`, { via });
  expect([result.code, via.writes], result.output).toEqual([3, []]);
  return result;
}

/** The most replicas, of all the StatefulSets together, that were down at once after they had first served. */
export function mostDownAtOnce(world) {
  const down = new Map();
  const changes = world.watcher.changes.filter(
    ({ resource, name }) => resource === 'pods' && world.replicas().includes(name),
  );
  const counts = changes.map(({ name, object }) => {
    if (down.has(name) || isServing(object)) down.set(name, !isServing(object));
    return [...down.values()].filter(Boolean).length;
  });
  return Math.max(...counts);
}
