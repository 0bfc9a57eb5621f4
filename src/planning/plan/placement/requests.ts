import type { Labels, Pod, PodSpec } from '../../../model/objects.ts';
import { amountOf } from '../../../model/quantity.ts';

/** By resource name. CPU is in thousandths; everything else is in whole units. */
export type Amounts = Map<string, number>;
export type Container = PodSpec['containers'][number];

export interface HostPort {
  address: string;
  /** Such as `5432/TCP`. */
  port: string;
}

export const ANY_ADDRESS = '0.0.0.0';

function amountsOf(quantities: Labels = {}): Amounts {
  const amounts: Amounts = new Map();
  for (const resource in quantities) amounts.set(resource, amountOf(resource, quantities[resource]));
  return amounts;
}

export function addTo(total: Amounts, more: Amounts): Amounts {
  for (const [resource, amount] of more) total.set(resource, (total.get(resource) ?? 0) + amount);
  return total;
}

function raiseTo(total: Amounts, floor: Amounts): Amounts {
  for (const [resource, amount] of floor) total.set(resource, Math.max(total.get(resource) ?? 0, amount));
  return total;
}

const isSidecar = (container: Container): boolean => container.restartPolicy === 'Always';

/** What the scheduler sets aside for a pod. */
export function requestsOf({ spec, status }: Pod): Amounts {
  // A container that is being resized in place holds the larger of its old and new requests.
  const held = ({ name, resources }: Container): Amounts => {
    const actual = status?.containerStatuses?.find((each) => each.name === name)?.resources?.requests;
    return actual ? raiseTo(amountsOf(resources?.requests), amountsOf(actual)) : amountsOf(resources?.requests);
  };
  const total: Amounts = new Map();
  const startingPeak: Amounts = new Map();
  for (const container of spec.initContainers ?? []) {
    if (isSidecar(container)) addTo(total, held(container));
    else raiseTo(startingPeak, addTo(held(container), total));
  }
  for (const container of spec.containers) addTo(total, held(container));
  raiseTo(total, startingPeak);
  for (const [resource, amount] of amountsOf(spec.resources?.requests)) total.set(resource, amount);
  return addTo(total, amountsOf(spec.overhead));
}

export const hostPortsOf = ({ containers, initContainers = [], hostNetwork }: PodSpec): HostPort[] =>
  [...containers, ...initContainers.filter(isSidecar)]
    .flatMap(({ ports = [] }) => ports)
    .flatMap(({ hostPort, containerPort, hostIP, protocol = 'TCP' }) => {
      const port = hostPort || (hostNetwork ? containerPort : 0);
      return port ? [{ address: hostIP || ANY_ADDRESS, port: `${port}/${protocol}` }] : [];
    });
