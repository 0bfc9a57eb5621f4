import type { Problem } from '../../../model/problem.ts';
import { badFile, DUMP_COMMAND } from './limits.ts';

/** What people save in place of `kubectl get -o yaml`, and a line that gives each away. The first that matches counts. */
const OUTPUTS: [what: string, sign: RegExp][] = [
  [
    'is from kubectl cluster-info dump, which has no StatefulSets, claims or volumes',
    /^==== START logs for container |^ {0,4}"?kind"?: "?ReplicationControllerList\b/m,
  ],
  [
    "is from kubectl describe, which is for people and can't be read back",
    /^Name: +\S+\n(Namespace|Roles|Labels|IsDefaultClass):/m,
  ],
  ["is kubectl's table, which lacks most fields", /^(NAMESPACE +)?NAME {2,}[A-Z]{3}/m],
  [
    "has kubectl's error in place of objects",
    /^(Error from server|error: |No resources found|Unable to connect to the server)/m,
  ],
  ['has a shell prompt and its command', /^(?!#)(?:\S.{0,200}?)?[$#%>❯➜] +(?:sudo +)?(?:kubectl|k|oc)(?:\.exe)? /m],
];

const NAMESPACE = /^(?:Namespace: +|\s{0,20}"?namespace"?: "?)([a-z0-9][-a-z0-9]*)/gm;

/** The command that saves what the text was about. */
function commandFor(text: string): string {
  const namespaces = new Set<string | undefined>();
  for (const [, namespace] of text.matchAll(NAMESPACE)) if (namespaces.add(namespace).size > 1) break;
  const [only] = namespaces;
  return `${DUMP_COMMAND}${namespaces.size > 1 ? ' -A' : only ? ` -n ${only}` : ''} > dump.yaml`;
}

/** Names what a text is, once it has turned out to hold no StatefulSet that can be read. */
export function otherOutputIn(text: string, file: string): Problem | undefined {
  for (const [what, sign] of OUTPUTS) {
    const match = sign.exec(text);
    if (!match) continue;
    const line = text.slice(0, match.index).split('\n').length;
    return badFile(
      `${file} ${what} (line ${line}).`,
      `Save the objects themselves, and nothing else:\n${commandFor(text)}`,
    );
  }
  return undefined;
}
