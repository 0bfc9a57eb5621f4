import { amountOf, formatAmount } from '../../../../model/quantity.ts';
import type { Board, Filter, Occupant } from '../board.ts';
import { ANY_ADDRESS, type HostPort } from '../requests.ts';

const clash = (a: HostPort, b: HostPort): boolean =>
  a.port === b.port && (a.address === b.address || a.address === ANY_ADDRESS || b.address === ANY_ADDRESS);

/** Pod slots, resources, host ports and attach slots. */
export function roomFilter(board: Board, occupant: Occupant): Filter {
  const { requests, ports, attached } = board.loadOf(occupant);
  const allocatable = (resource: string): number[] =>
    board.memo(`allocatable ${resource}`, () =>
      board.sites.map(({ node }) => amountOf(resource, node.status?.allocatable?.[resource])),
    );
  const slots = allocatable('pods');
  const resources = [...requests]
    .filter(([, amount]) => amount > 0)
    .map(([resource, amount]) => ({
      resource,
      amount,
      limits: allocatable(resource),
      reason: `less than ${formatAmount(resource, amount)} of ${resource} free`,
    }));
  const drivers = [...attached].map(([driver, ids]) => ({ driver, ids: [...ids] }));

  return (site) => {
    if (site.occupants.size >= (slots[site.index] ?? 0)) return 'no pod slot free';
    const load = board.loadOn(site);
    for (const { resource, amount, limits, reason } of resources) {
      if ((load.requests.get(resource) ?? 0) + amount > (limits[site.index] ?? 0)) return reason;
    }
    for (const port of ports) if (load.ports.some((used) => clash(port, used))) return `host port ${port.port} in use`;
    for (const { driver, ids } of drivers) {
      const present = load.attached.get(driver);
      const free = Math.max(0, (site.drivers.get(driver) ?? Infinity) - (present?.size ?? 0));
      if (ids.length > free && ids.filter((id) => !present?.has(id)).length > free) {
        return `no attach slot free for ${driver}`;
      }
    }
    return undefined;
  };
}
