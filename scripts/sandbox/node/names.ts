import fs from 'node:fs';
import type { Pod, Service } from '../../../src/model/objects.ts';
import type { Informer } from '../informer.ts';

const DOMAIN = 'svc.cluster.local';

interface NameRecord {
  address: string;
  namespace: string;
  /** `SERVICE` or `POD.SERVICE`. */
  name: string;
}

interface Reader {
  pod: Pod;
  podIP: string;
}

export const hostnameOf = ({ metadata, spec }: Pod): string => spec.hostname ?? metadata.name.slice(0, 63);

/** Stands in for the cluster's DNS: keeps the records of headless Services in each running container's /etc/hosts. */
export class ClusterNames {
  readonly #readers = new Map<string, Reader>();
  #records: NameRecord[] = [];

  constructor(services: Informer<Service>, pods: Informer<Pod>) {
    const refresh = (): void => {
      const records = services.all().flatMap((service) => recordsOf(service, pods.all()));
      if (JSON.stringify(records) === JSON.stringify(this.#records)) return;
      this.#records = records;
      for (const [file, reader] of this.#readers) this.#write(file, reader);
    };
    services.onChange(refresh);
    pods.onChange(refresh);
  }

  keepCurrent(file: string, reader: Reader): Disposable {
    this.#readers.set(file, reader);
    this.#write(file, reader);
    return { [Symbol.dispose]: () => void this.#readers.delete(file) };
  }

  #write(file: string, { pod, podIP }: Reader): void {
    const { namespace: home } = pod.metadata;
    const hostname = hostnameOf(pod);
    const ownName = pod.spec.subdomain ? [`${hostname}.${pod.spec.subdomain}.${home}.${DOMAIN}`] : [];
    const lines = [
      ['127.0.0.1', 'localhost'],
      [podIP, ...ownName, hostname],
      ...(pod.spec.hostAliases ?? []).map(({ ip, hostnames = [] }) => [ip, ...hostnames]),
      // The shorter forms are those that a pod's search path completes.
      ...this.#records.map(({ address, namespace, name }) => [
        ...[address, `${name}.${namespace}.${DOMAIN}`, `${name}.${namespace}.svc`, `${name}.${namespace}`],
        ...(namespace === home ? [name] : []),
      ]),
    ];
    try {
      fs.writeFileSync(`${file}.next`, lines.map((line) => `${line.join(' ')}\n`).join(''));
      fs.renameSync(`${file}.next`, file);
    } catch (error) {
      // A container may have changed or deleted anything in its own /etc.
      console.error(error);
    }
  }
}

function recordsOf({ metadata: { name, namespace = '' }, spec }: Service, pods: Pod[]): NameRecord[] {
  if (spec?.clusterIP !== 'None' || !spec.selector) return [];
  const selector = Object.entries(spec.selector);
  return pods.flatMap((pod) => {
    const { metadata, status } = pod;
    const address = status?.podIP;
    const isSelected = selector.every(([key, value]) => metadata.labels?.[key] === value);
    if (!address || metadata.namespace !== namespace || !isSelected) return [];
    const isReady = status.conditions?.some((each) => each.type === 'Ready' && each.status === 'True');
    const hasEnded = status.phase === 'Succeeded' || status.phase === 'Failed';
    if (hasEnded || !(spec.publishNotReadyAddresses || (isReady && !metadata.deletionTimestamp))) return [];
    const own = pod.spec.hostname && pod.spec.subdomain === name ? [`${pod.spec.hostname}.${name}`] : [];
    return [...own, name].map((each) => ({ address, namespace, name: each }));
  });
}
