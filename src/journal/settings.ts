import { DEFAULT_HELPER_IMAGE, DEFAULT_MOVER_IMAGE, type Settings } from '../model/goal.ts';
import type { JournaledSettings, Operation } from './record.ts';

const DEFAULTS: Settings = {
  allowCopy: false,
  allowShrink: false,
  allowRestart: false,
  accept: [],
  verify: 'changed',
  timeoutSeconds: 600,
  parallel: 2,
  moverImage: DEFAULT_MOVER_IMAGE,
  pauseOwner: false,
};

/** Leaves out what a journal must never decide: commands to run, a Deployment to scale, this process's limits. */
export function journaled(settings: Settings): JournaledSettings {
  const {
    prepare,
    startAt,
    deadline,
    maxDowntimeSeconds,
    isReviewed,
    gate,
    switchover,
    leaderCommand,
    appFile,
    pauseDeployment,
    ...rest
  } = settings;
  return rest;
}

type Need = Operation['needs'][number];

/** The flags that have something run, each with its value if it was given. */
export const commandFlagsOf = ({
  gate,
  switchover,
  leaderCommand,
  appFile,
}: Partial<Settings>): Record<Need, string | undefined> => ({
  gate,
  switchover,
  'leader-command': leaderCommand,
  'app-file': appFile?.path,
});

export const placeholderOf = (flag: Need): string => (flag === 'app-file' ? 'FILE' : 'COMMAND');

export const commandsIn = (settings: Partial<Settings>): Need[] =>
  Object.entries(commandFlagsOf(settings)).flatMap(([flag, value]) => (value === undefined ? [] : (flag as Need)));

/** A mover image that is named alone is the only one pulled: the cluster may reach no other. */
function helperImageOf(given: Partial<Settings>, earlier?: JournaledSettings): string | undefined {
  if (given.moverImage !== undefined && given.moverImage !== earlier?.moverImage) return given.helperImage;
  return given.helperImage ?? (earlier ? earlier.helperImage : DEFAULT_HELPER_IMAGE);
}

/** What was given now, over what the operation began with, over the defaults. */
export function settingsFrom(given: Partial<Settings>, earlier?: JournaledSettings): Settings {
  const accept = [...new Set([...(earlier?.accept ?? []), ...(given.accept ?? [])])];
  return {
    ...DEFAULTS,
    ...(earlier && journaled(earlier)),
    // A way to find the leader that is given now takes the place of the earlier one.
    ...((given.app ?? given.appFile ?? given.leaderCommand) !== undefined && { leaderSelector: undefined }),
    ...(given.appFile && { app: undefined }),
    ...given,
    accept,
    helperImage: helperImageOf(given, earlier),
  };
}
