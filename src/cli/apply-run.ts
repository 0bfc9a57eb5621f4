import type { StatefulSet } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import { templateNamesOf } from '../model/replicas.ts';
import { matchesRequirements, parseSelector } from '../model/selectors.ts';
import { suggest } from '../model/suggest.ts';
import { listOf } from '../model/wording.ts';
import { readKeysFromTerminal } from '../output/terminal/keyboard.ts';
import { planApply } from '../planning/commands/apply.ts';
import type { Input } from './command.ts';
import { readGoal } from './read-goal.ts';
import { readManifests, setManifestsOf, type Manifests } from './read-manifests.ts';
import { conflict } from './read-settings.ts';
import { runCommand } from './run-command.ts';
import { invalid } from './values.ts';

function pathsIn(input: Input): string[] {
  const paths = input.texts('filename');
  if (/\.(ya?ml|json)$/.test(input.name ?? '')) throw conflict(`Give each file its own -f: -f ${input.name}.`);
  const url = paths.find((path) => /^https?:\/\//.test(path));
  if (url) throw conflict("-f can't read a URL.", 'Download the file first, or pipe it to -f -.');
  if (paths.length === 0 || (paths.includes('-') && process.stdin.isTTY)) {
    throw conflict(
      'apply needs manifests: -f with a file or a directory, or -f - with a pipe.',
      'For a Helm release:\nhelm template RELEASE CHART -f values.yaml | kubectl sts-storage apply -f -',
    );
  }
  const other = ['app-file', 'mover-template'].find((flag) => input.text(flag) === '-');
  if (other && paths.includes('-')) throw conflict(`-f and --${other} can't both read standard input.`);
  return paths;
}

function selected(manifests: Manifests, input: Input): Manifests {
  const selector = input.text('selector');
  const requirements = selector === undefined ? [] : parseSelector(selector);
  const sets = manifests.sets.filter(
    ({ object: { metadata } }) =>
      metadata.name === (input.name ?? metadata.name) && matchesRequirements(requirements, metadata.labels),
  );
  if (sets.length > 0) return { ...manifests, sets };
  const names = manifests.sets.map(({ object }) => object.metadata.name);
  throw new Problem(
    'usage',
    `There is no StatefulSet ${input.name ?? `with the labels ${selector}`} in ${manifests.label}.`,
    { id: 'not-found', fix: input.name && suggest(input.name, names, 'StatefulSets') },
  );
}

function renamesIn(input: Input, sets: StatefulSet[]): Record<string, string> {
  const names = [...new Set(sets.flatMap(templateNamesOf))];
  const pairs = [...new Set(input.texts('rename').flatMap((text) => text.split(',')))].sort().map((text) => {
    const [, from, to] = /^([a-z0-9][-a-z0-9.]*)=([a-z0-9][-a-z0-9.]*)$/.exec(text) ?? [];
    if (!from || !to || from === to) throw invalid('rename', text, 'OLD=NEW', 'Write it like --rename data=pgdata.');
    if (names.includes(to)) return [from, to] as const;
    const fix = names.includes(from)
      ? `The name in the cluster comes first: --rename ${to}=${from}.`
      : suggest(to, names, 'volumeClaimTemplates');
    throw conflict(`The manifests have no volumeClaimTemplate ${to}.`, fix);
  });
  const twice = pairs.flat().find((name, index, all) => all.indexOf(name) < index);
  if (twice) throw conflict(`--rename names ${twice} twice.`);
  return Object.fromEntries(pairs);
}

/**
 * As in Helm, -n is for the objects that name no namespace. If all StatefulSets name one, -n must be among them, and
 * is the default for the commands that we print.
 */
function withNamespaceOf(input: Input, sets: StatefulSet[], label: string): Input {
  const stated = [...new Set(sets.map(({ metadata }) => metadata.namespace ?? ''))];
  const given = input.text('namespace');
  if (stated.includes('') || stated.includes(given ?? '')) return input;
  if (given === undefined) return { ...input, text: (flag) => (flag === 'namespace' ? stated[0] : input.text(flag)) };
  throw conflict(
    `The StatefulSets in ${label} are in namespace ${listOf(stated)}, and not in ${given}.`,
    'Leave out -n, or give the manifests for that namespace.',
  );
}

export async function runApply(input: Input): Promise<number> {
  const paths = pathsIn(input);
  const { strategy } = readGoal('apply', input);
  const manifests = selected(await readManifests(paths), input);
  if (paths.includes('-')) readKeysFromTerminal();

  const sets = manifests.sets.map(({ object }) => object);
  const renames = renamesIn(input, sets);
  const isFleet = new Set(sets.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`)).size > 1;
  if (isFleet && input.has('order'))
    throw conflict(`--order is for one StatefulSet, and ${manifests.label} has several.`, 'Name one: apply NAME -f.');

  return runCommand(withNamespaceOf(input, sets, manifests.label), {
    command: 'apply',
    scope: isFleet || input.has('selector') ? 'many' : 'one',
    abilities: ['operate', 'template'],
    propose: async (session) => ({
      jobs: await planApply(session, setManifestsOf(manifests, session.cluster.namespace), { strategy, renames }),
      findings: manifests.findings,
    }),
  });
}
