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
  const { prepare, startAt, deadline, maxDowntimeSeconds, gate, switchover, pauseDeployment, ...rest } = settings;
  return rest;
}

export const commandsIn = (settings: Settings): Operation['needs'] =>
  (['gate', 'switchover'] as const).filter((flag) => settings[flag] !== undefined);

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
    ...given,
    accept,
    helperImage: helperImageOf(given, earlier),
  };
}
