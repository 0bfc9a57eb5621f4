import { pathOf, type Api } from '../../scripts/sandbox/api.ts';
import { Informer } from '../../scripts/sandbox/informer.ts';
import type { ConfigMap, Node } from '../../src/model/objects.ts';
import type { Violation } from './rules.ts';

interface Journal {
  operation?: { plan: { cordons?: string[] } };
}

/** What the program has done to a node's `spec`, by the API server's record of who set each field. */
function closuresOf({ metadata, spec }: Node): string[] {
  const ours = JSON.stringify(metadata.managedFields?.filter(({ manager }) => manager === 'sts-storage') ?? []);
  return [
    ...(spec?.unschedulable && ours.includes('"f:unschedulable"') ? ['cordoned'] : []),
    ...(ours.includes('"f:taints"') ? ['tainted'] : []),
  ];
}

/** Judges each cordon and taint that the program sets. Worlds share nodes, so its marks say whose run it was. */
export class NodeWatcher {
  /** The nodes that no other world uses. */
  readonly ownNodes: string[] = [];
  /** What each `evacuate` has printed. It has no journal of its own, and one that is killed may print nothing. */
  readonly evacuations: (() => string)[] = [];
  readonly #api: Api;
  readonly #namespace: string;
  readonly #nodes: Informer<Node>;
  readonly #seen: { node: string; what: string; isEvacuated: boolean; isPlanned: Promise<boolean> }[] = [];

  constructor(api: Api, namespace: string) {
    this.#api = api;
    this.#namespace = namespace;
    this.#nodes = new Informer<Node>(api, pathOf('nodes'));
    this.#nodes.onChange((node, before) => {
      if (!node || !before) return;
      for (const what of closuresOf(node)) if (!closuresOf(before).includes(what)) this.#note(node, what);
    });
  }

  async start(): Promise<void> {
    await this.#nodes.start();
  }

  stop(): void {
    this.#nodes.stop();
  }

  async violations(): Promise<Violation[]> {
    const isEvacuationNamed = (node: string): boolean =>
      this.evacuations.some((printed) => printed().includes(node) || !/Plan: |"outcome"/.test(printed()));
    const verdicts = this.#seen.map(async ({ node, what, isEvacuated, isPlanned }): Promise<Violation[]> => {
      if (what === 'cordoned' && (isEvacuated ? isEvacuationNamed(node) : await isPlanned)) return [];
      return [{ rule: 'nodes-named', message: `${node} was ${what}, and no plan said so` }];
    });
    return (await Promise.all(verdicts)).flat();
  }

  #note({ metadata: { name, annotations } }: Node, what: string): void {
    const holders = JSON.parse(annotations?.['sts-storage/cordoned-by'] ?? '[]') as string[];
    const sets = holders.flatMap(
      (holder) => (holder.startsWith(`${this.#namespace}/`) ? holder.split('/')[1] : []) ?? [],
    );
    if (sets.length === 0 && !this.ownNodes.includes(name)) return;
    const isPlanned = Promise.all(sets.map((set) => this.#plannedCordons(set))).then((all) =>
      all.flat().includes(name),
    );
    this.#seen.push({ node: name, what, isEvacuated: holders.includes('evacuate'), isPlanned });
  }

  /** The plan that the user agreed to is in the journal. By now a quick run may have moved it to the history. */
  async #plannedCordons(set: string): Promise<string[]> {
    const path = pathOf('configmaps', this.#namespace, `sts-storage-${set}`);
    const map = await this.#api.find<ConfigMap>(path).catch(() => undefined);
    const { operation, history } = JSON.parse(map?.data?.['journal.json'] ?? '{}') as Journal & {
      history?: Journal['operation'][];
    };
    return (operation ?? history?.at(-1))?.plan.cordons ?? [];
  }
}
