import path from 'node:path';
import type { Settings } from '../model/goal.ts';
import type { Input } from './command.ts';
import { readProfile } from './read-settings-file.ts';
import { conflict } from './read-settings.ts';

/** `--app` or `--app-file`, whichever was given. */
export async function readApp(input: Input): Promise<Pick<Settings, 'app' | 'appFile'>> {
  const ways = ['app', 'app-file', 'leader-selector', 'leader-command'].filter(input.has);
  if (ways.length > 1)
    throw conflict(`--${ways[0]} and --${ways[1]} can't be combined: each is a way to find the leader.`);
  const [app, file] = [input.text('app'), input.text('app-file')];
  if (file === undefined) return app === undefined ? {} : { app };
  return { appFile: { path: file === '-' ? file : path.resolve(file), profile: await readProfile(file) } };
}
