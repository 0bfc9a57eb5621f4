import { load } from 'js-yaml';
import etcd from './profiles/etcd.yaml?raw';
import galera from './profiles/galera.yaml?raw';
import minio from './profiles/minio.yaml?raw';
import mongodb from './profiles/mongodb.yaml?raw';
import mysql from './profiles/mysql.yaml?raw';
import opensearch from './profiles/opensearch.yaml?raw';
import patroni from './profiles/patroni.yaml?raw';
import postgres from './profiles/postgres.yaml?raw';
import rabbitmq from './profiles/rabbitmq.yaml?raw';
import redisCluster from './profiles/redis-cluster.yaml?raw';
import redis from './profiles/redis.yaml?raw';
import zookeeper from './profiles/zookeeper.yaml?raw';
import { AUTO, NONE } from '../model/app-names.ts';
import type { Settings } from '../model/goal.ts';
import type { PodSpec } from '../model/objects.ts';
import { Problem } from '../model/problem.ts';
import { recognises, type Profile } from '../model/profile.ts';

let parsed: Profile[] | undefined;

/** Where several profiles know an image, the more specific one comes first, and has a `detect` script. */
export const builtInProfiles = (): Profile[] =>
  (parsed ??= [
    patroni,
    postgres,
    etcd,
    redisCluster,
    redis,
    mongodb,
    galera,
    mysql,
    rabbitmq,
    opensearch,
    zookeeper,
    minio,
  ].map((text) => load(text) as Profile));

/** The built-in profiles that know the image of pods like this. */
export const profilesFor = (spec: PodSpec | undefined): Profile[] =>
  builtInProfiles().filter((profile) => recognises(profile, spec));

/** The profile that `--app NAME` or `--app-file` names. */
export function namedProfile({ app = AUTO, appFile }: Partial<Settings>): Profile | undefined {
  if (appFile) return appFile.profile;
  if (app === AUTO || app === NONE) return undefined;
  const profile = builtInProfiles().find(({ name }) => name === app);
  if (profile) return profile;
  throw new Problem('usage', `The journal names the profile ${app}, which this version of the plugin doesn't have.`, {
    fix: 'Give --app or --app-file.',
  });
}
