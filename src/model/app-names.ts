import type { Settings } from './goal.ts';

// These names are separate from the profiles, so that help and shell completion don't have to load the profiles.

export const APP_NAMES = [
  'postgres',
  'patroni',
  'etcd',
  'redis',
  'redis-cluster',
  'mongodb',
  'galera',
  'mysql',
  'rabbitmq',
  'opensearch',
  'zookeeper',
  'minio',
];
/** The default of `--app`, which picks the built-in profile by each StatefulSet's image. */
export const AUTO = 'auto';
/** The value of `--app` and of `--group` that turns each off. */
export const NONE = 'none';

export const isAutomatic = ({ app = AUTO, appFile }: Partial<Settings>): boolean => app === AUTO && !appFile;

/**
 * The value of `--app` that applies to a plan. An operation that an older release began without `--app` has no profile,
 * and one that it began with `auto` has yet to choose.
 */
export const appOf = (plan: { app?: string }, { app }: Partial<Settings>): string =>
  app === undefined || app === AUTO ? (plan.app ?? app ?? NONE) : app;
