import path from 'node:path';
import { AUTO, NONE } from '../model/app-names.ts';
import type { Settings } from '../model/goal.ts';
import { parseSelector } from '../model/selectors.ts';
import type { Input } from './command.ts';
import { readProfile } from './read-settings-file.ts';
import { conflict } from './read-settings.ts';

/** `--group`, and `-l`, whose StatefulSets may also be one database. */
function readGroup(input: Input): Pick<Settings, 'group' | 'selectedBy'> {
  const [group, selectedBy] = [input.text('group'), input.text('selector')];
  if (group !== undefined) parseSelector(group);
  return { ...(group !== undefined && { group }), ...(selectedBy !== undefined && { selectedBy }) };
}

/** `--app` or `--app-file`, whichever was given, and the flags that say which pods are the database. */
export async function readApp(input: Input): Promise<Pick<Settings, 'app' | 'appFile' | 'group' | 'selectedBy'>> {
  const [app, file, group] = [input.text('app'), input.text('app-file'), readGroup(input)];
  // `--app none` and `--app auto` name no profile, so another flag may say how to find the leader.
  const isNamed = (flag: string): boolean =>
    input.has(flag) && !(flag === 'app' && file === undefined && (app === NONE || app === AUTO));
  const ways = ['app', 'app-file', 'leader-selector', 'leader-command'].filter(isNamed);
  if (ways.length > 1)
    throw conflict(`--${ways[0]} and --${ways[1]} can't be combined: each is a way to find the leader.`);
  if (file === undefined) return app === undefined ? group : { app, ...group };
  return { ...group, appFile: { path: file === '-' ? file : path.resolve(file), profile: await readProfile(file) } };
}
