import { amountOf, formatAmount } from '../../../../model/quantity.ts';
import { ANY_ADDRESS, type HostPort } from '../requests.ts';
import type { SchedulerCache, Filter, PodInfo } from '../scheduler-cache.ts';

const clash = (a: HostPort, b: HostPort): boolean =>
  a.port === b.port && (a.address === b.address || a.address === ANY_ADDRESS || b.address === ANY_ADDRESS);

/** The scheduler's NodeResourcesFit, NodePorts and NodeVolumeLimits plugins. */
export function nodeResourcesFitFilter(cache: SchedulerCache, podInfo: PodInfo): Filter {
  const { requests, ports, attached } = cache.usageOf(podInfo);
  const allocatable = (resource: string): number[] =>
    cache.memo(`allocatable ${resource}`, () =>
      cache.nodeInfos.map(({ node }) => amountOf(resource, node.status?.allocatable?.[resource])),
    );
  const slots = allocatable('pods');
  const resources = [...requests]
    .filter(([, amount]) => amount > 0)
    .map(([resource, amount]) => ({
      resource,
      amount,
      limits: allocatable(resource),
      reason: {
        kind: 'NodeResourcesFit',
        text: `less than ${formatAmount(resource, amount)} of ${resource} free`,
      } as const,
    }));
  const drivers = [...attached].map(([driver, ids]) => ({ driver, ids: [...ids] }));

  return (nodeInfo) => {
    if (nodeInfo.podInfos.size >= (slots[nodeInfo.index] ?? 0))
      return { kind: 'NodeResourcesFit', text: 'too many pods' };
    const usage = cache.usageOn(nodeInfo);
    for (const { resource, amount, limits, reason } of resources) {
      if ((usage.requests.get(resource) ?? 0) + amount > (limits[nodeInfo.index] ?? 0)) return reason;
    }
    for (const port of ports)
      if (usage.ports.some((used) => clash(port, used)))
        return { kind: 'NodePorts', text: `host port ${port.port} in use` };
    for (const { driver, ids } of drivers) {
      const present = usage.attached.get(driver);
      const free = Math.max(0, (nodeInfo.drivers.get(driver) ?? Infinity) - (present?.size ?? 0));
      if (ids.length > free && ids.filter((id) => !present?.has(id)).length > free) {
        return { kind: 'NodeVolumeLimits', text: `volume attach limit reached for ${driver}` };
      }
    }
    return undefined;
  };
}
