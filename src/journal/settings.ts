import { NONE } from '../model/app-names.ts';
import type { Settings } from '../model/goal.ts';
import { DEFAULT_MOVER_IMAGE } from '../model/mover-image.ts';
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

/**
 * The settings to journal. It omits what must never come from a journal: commands to run, a Deployment to scale down,
 * and the limits of this process.
 */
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

type CommandFlag = Operation['needs'][number];

/** The flags that make the plugin run a command, each with its value if it was given. */
export const commandFlagsOf = ({
  gate,
  switchover,
  leaderCommand,
  appFile,
}: Partial<Settings>): Record<CommandFlag, string | undefined> => ({
  gate,
  switchover,
  'leader-command': leaderCommand,
  'app-file': appFile?.path,
});

export const placeholderOf = (flag: CommandFlag): string => (flag === 'app-file' ? 'FILE' : 'COMMAND');

export const commandsIn = (settings: Partial<Settings>): CommandFlag[] =>
  Object.entries(commandFlagsOf(settings)).flatMap(([flag, value]) =>
    value === undefined ? [] : (flag as CommandFlag),
  );

/** Journals may name this image, which was the default. It has no Node.js, so today's default takes its place. */
const FORMER_DEFAULT_IMAGE = /^docker\.io\/utkuozdemir\/pv-migrate-sshd:/;

/**
 * The settings to use. This command's flags override the operation's journaled settings, which override the defaults.
 */
export function settingsFrom(given: Partial<Settings>, earlier?: JournaledSettings): Settings {
  const accept = [...new Set([...(earlier?.accept ?? []), ...(given.accept ?? [])])];
  const namedApp = given.app === NONE ? undefined : given.app;
  return {
    ...DEFAULTS,
    ...(earlier && journaled(earlier)),
    ...(FORMER_DEFAULT_IMAGE.test(earlier?.moverImage ?? '') && { moverImage: DEFAULT_MOVER_IMAGE }),
    // A leader flag on this command line replaces the journaled way to find the leader.
    ...((namedApp ?? given.appFile ?? given.leaderCommand) !== undefined && { leaderSelector: undefined }),
    ...(given.appFile && { app: undefined }),
    ...given,
    accept,
  };
}
