import { guardedNodesOf, type Plan } from '../../model/plan.ts';
import { distinct } from './changes.ts';
import { field } from './fields.ts';

/** Every node that the plans edit, by name. */
export function nodesField(plans: Plan[], width: number): string[] {
  const sentence = (nodes: string[], what: string): string[] =>
    nodes.length > 0 ? [`${distinct(nodes).sort().join(', ')}: ${what}`] : [];
  const cordoned = plans.flatMap(({ cordons = [] }) => cordons);
  const entries = [
    ...sentence(cordoned, 'cordoned at each restart, until the new pod has a node'),
    ...sentence(plans.flatMap(guardedNodesOf), 'annotated against autoscaler scale-down during the run, if permitted'),
  ];
  return field('Nodes', entries, width);
}
