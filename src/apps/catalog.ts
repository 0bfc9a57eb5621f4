import { load } from 'js-yaml';
import etcd from './profiles/etcd.yaml?raw';
import galera from './profiles/galera.yaml?raw';
import mongodb from './profiles/mongodb.yaml?raw';
import patroni from './profiles/patroni.yaml?raw';
import postgres from './profiles/postgres.yaml?raw';
import rabbitmq from './profiles/rabbitmq.yaml?raw';
import redis from './profiles/redis.yaml?raw';
import { AUTO } from '../model/app-names.ts';
import type { Settings } from '../model/goal.ts';
import type { PodSpec } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import { recognises, type Profile } from '../model/profile.ts';

let parsed: Profile[] | undefined;

/**
 * The first profile that matches an image is used. `patroni` comes before `postgres`, because Patroni's images match
 * both.
 */
export const builtInProfiles = (): Profile[] =>
  (parsed ??= [patroni, postgres, etcd, redis, mongodb, galera, rabbitmq].map((text) => load(text) as Profile));

export const recognisedIn = (spec: PodSpec | undefined): Profile | undefined =>
  builtInProfiles().find((profile) => recognises(profile, spec));

/** The profile that the user has asked for, for pods like this. */
export function profileFor({ app, appFile }: Partial<Settings>, spec: PodSpec | undefined): Profile | undefined {
  if (appFile) return appFile.profile;
  if (app === undefined || app === AUTO) return app === AUTO ? recognisedIn(spec) : undefined;
  const profile = builtInProfiles().find(({ name }) => name === app);
  if (profile) return profile;
  throw new Problem('usage', `The journal names the profile ${app}, which this version of the plugin doesn't have.`, {
    fix: 'Give --app or --app-file.',
  });
}
