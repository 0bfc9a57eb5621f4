import { named, namesOf, type Topology } from '../../../model/cluster-state.ts';
import { namesSource, type NodeConstraints } from '../../../model/goal.ts';
import type { Node, NodeSelectorRequirement } from '../../../model/objects.ts';
import { Problem } from '../../../model/problem.ts';
import { matchesRequirements, parseSelector } from '../../../model/selectors.ts';
import { suggest } from '../../../model/suggest.ts';
import { HOSTNAME, isZoneKey, ZONE, zoneKeyOf, zoneOf } from './zones.ts';

const OPPOSITES: Record<string, string> = { In: 'NotIn', NotIn: 'In', Exists: 'DoesNotExist', DoesNotExist: 'Exists' };

export function checkWhere({ toNodes = [], fromNodes = [], toZone }: NodeConstraints, nodes: Node[]): void {
  const unknown = [...toNodes, ...fromNodes].find((name) => !named(nodes, name));
  if (unknown !== undefined) {
    throw new Problem('usage', `There is no node "${unknown}". ${suggest(unknown, namesOf(nodes), 'nodes')}`);
  }
  const both = toNodes.find((name) => fromNodes.includes(name));
  if (both) throw new Problem('usage', `${both} is given to both --to-node and --from-node.`);
  const zones = [...new Set(nodes.flatMap((node) => zoneOf(node) ?? []))];
  if (toZone !== undefined && !zones.includes(toZone)) {
    throw new Problem('usage', `No node is in zone "${toZone}". ${suggest(toZone, zones, 'zones')}`);
  }
}

/** The zones to which the flags confine the destination, if they name any. */
export function zonesNamedBy({ toZone, toSelector }: NodeConstraints): string[] | undefined {
  if (toZone !== undefined) return [toZone];
  const requirements = toSelector === undefined ? [] : parseSelector(toSelector);
  return requirements.find(({ key, operator }) => isZoneKey(key) && operator === 'In')?.values;
}

/** Whether --from-node or --from-node-selector selects a node. */
export function sourceTest({ fromNodes = [], fromSelector }: NodeConstraints): (node: Node) => boolean {
  const requirements = fromSelector === undefined ? undefined : parseSelector(fromSelector);
  return ({ metadata }) =>
    fromNodes.includes(metadata.name) || (!!requirements && matchesRequirements(requirements, metadata.labels));
}

/** Whether a node is in the destination: it matches every --to-* flag, and no --from-* flag. */
export function destinationTest(where: NodeConstraints): (node: Node) => boolean {
  const { toNodes = [], toSelector, toZone } = where;
  const requirements = toSelector === undefined ? [] : parseSelector(toSelector);
  const isSource = sourceTest(where);
  return (node) =>
    (toNodes.length === 0 || toNodes.includes(node.metadata.name)) &&
    (toZone === undefined || zoneOf(node) === toZone) &&
    matchesRequirements(requirements, node.metadata.labels) &&
    !isSource(node);
}

/**
 * The nodes to evacuate: those that the --from-* flags select, or, without such flags, all nodes outside the
 * destination.
 */
export function evacuatedNodes(where: NodeConstraints, nodes: Node[]): Node[] {
  const isDestination = destinationTest(where);
  return nodes.filter(namesSource(where) ? sourceTest(where) : (node) => !isDestination(node));
}

/** The cluster as it will be once the nodes to be emptied are cordoned. */
export function withEvacuated(topology: Topology, where: NodeConstraints): Topology {
  const evacuated = new Set(evacuatedNodes(where, topology.nodes));
  const cordoned = (node: Node): Node => ({
    ...node,
    metadata: { ...node.metadata, annotations: {} },
    spec: { ...node.spec, unschedulable: true },
  });
  return { ...topology, nodes: topology.nodes.map((node) => (evacuated.has(node) ? cordoned(node) : node)) };
}

function oppositeOf(selector: string): NodeSelectorRequirement {
  const [only, ...others] = parseSelector(selector);
  const operator = OPPOSITES[only?.operator ?? ''];
  if (only && operator && others.length === 0) return { ...only, operator };
  throw new Problem('usage', `--pin can't write the opposite of "${selector}" as one node affinity term.`, {
    fix: 'Name the destination with --to-node-selector instead.',
  });
}

/** Converts the --to-* and --from-* flags to node affinity requirements. */
export function requirementsFor(where: NodeConstraints, nodes: Node[]): NodeSelectorRequirement[] {
  const { toNodes, toSelector, toZone, fromNodes, fromSelector } = where;
  const hostnameOf = (name: string): string => {
    const hostname = named(nodes, name)?.metadata.labels?.[HOSTNAME];
    if (hostname) return hostname;
    throw new Problem('usage', `--pin needs the label ${HOSTNAME}, which node ${name} lacks.`);
  };
  const byHostname = (operator: string, names: string[] = []): NodeSelectorRequirement[] =>
    names.length > 0 ? [{ key: HOSTNAME, operator, values: [...new Set(names.map(hostnameOf))] }] : [];
  const zoneKey = zoneKeyOf(nodes.find((node) => zoneOf(node) === toZone)) ?? ZONE;
  return [
    ...byHostname('In', toNodes),
    ...(toSelector === undefined ? [] : parseSelector(toSelector)),
    ...(toZone === undefined ? [] : [{ key: zoneKey, operator: 'In', values: [toZone] }]),
    ...byHostname('NotIn', fromNodes),
    ...(fromSelector === undefined ? [] : [oppositeOf(fromSelector)]),
  ];
}
