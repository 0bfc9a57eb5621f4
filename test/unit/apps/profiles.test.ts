import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { builtInProfiles, profilesFor } from '../../../src/apps/catalog.ts';
import { readProfile } from '../../../src/cli/read-settings-file.ts';
import { APP_NAMES } from '../../../src/model/app-names.ts';
import { containerFor } from '../../../src/model/profile.ts';

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-profile-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));

function saved(name, contents) {
  fs.writeFileSync(path.join(folder, name), contents);
  return path.join(folder, name);
}

test.each(APP_NAMES)('%s would pass as a file of its own, and its scripts are plain sh', async (name) => {
  const profile = await readProfile(`src/apps/profiles/${name}.yaml`);
  expect(builtInProfiles()).toContainEqual({ ...profile, name });
  const { setup, detect, state, switchover, flush, vouch, forget, rejoin } = profile;
  for (const input of [setup, detect, state, switchover, flush, vouch, forget, rejoin])
    execFileSync('sh', ['-n'], { input: input ?? '' });
});

test.each([
  ['postgres:18', 'postgres'],
  ['docker.io/bitnami/postgresql@sha256:00', 'postgres'],
  ['ghcr.io/zalando/spilo-17:4.0-p2', 'patroni'],
  ['percona/percona-distribution-postgresql:17.5-2', 'patroni'],
  ['percona/percona-postgresql-operator:2.5.0-ppg16.4-postgres', 'patroni'],
  ['percona/percona-postgresql-operator:2.5.0-ppg16.4-pgbackrest2.53-1', undefined],
  ['mariadb:11', 'galera'],
  ['quay.io/coreos/etcd:v3.5.21', 'etcd'],
  ['valkey/valkey:8', 'redis-cluster'],
  ['bitnami/redis-cluster:8', 'redis-cluster'],
  ['quay.io/minio/minio:RELEASE.2025-04-22T22-12-26Z', 'minio'],
  ['quay.io/minio/mc', undefined],
  ['mongo:8', 'mongodb'],
  ['bitnami/mariadb-galera:11', 'galera'],
  ['rabbitmq:4-management', 'rabbitmq'],
  ['mysql:8.4', 'mysql'],
  ['container-registry.oracle.com/mysql/community-server:9.1.0', 'mysql'],
  ['opensearchproject/opensearch:2.19.1', 'opensearch'],
  ['confluentinc/cp-zookeeper:7.6.0', 'zookeeper'],
  ['opensearchproject/opensearch-dashboards:2', undefined],
  ['percona/percona-server-mongodb:7.0', 'mongodb'],
  ['prometheuscommunity/postgres-exporter:v0.17', undefined],
  ['oliver006/redis_exporter', undefined],
])('the image %s is for %s', (image, name) => {
  expect(profilesFor({ containers: [{ name: 'main', image }] })[0]?.name).toBe(name);
});

test("a sidecar with the database's image is passed over", () => {
  const containers = [
    { name: 'backup', image: 'postgres:18' },
    { name: 'postgres', image: 'postgres:18' },
  ];
  expect(containerFor(profilesFor({ containers })[0], { containers })).toBe('postgres');
});

const CLEAN = 'name: ledger\nhasLeader: false\nstate: |\n  true\n  echo healthy=yes\n';

test.each([
  ['with a byte order mark and Windows line ends', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
  ['in UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
  ['with an empty key', `${CLEAN}flush:\n`],
])('a file %s', async (_, contents) => {
  const meant = { name: 'ledger', hasLeader: false, state: 'true\necho healthy=yes\n' };
  expect(await readProfile(saved('good.yaml', contents))).toEqual(meant);
});

test.each([
  ['name: ledger\nhasLeader: false\n', /state: it is missing/],
  [`${CLEAN}switchOver: x\n`, /line 6: switchOver: a profile can't set this/],
  [`${CLEAN}images: ['(']\n`, /line 6: images.0: it is not a regular expression/],
  [`${CLEAN}unit: rows\n`, /line 6: unit: expected bytes or entries or seconds/],
  [CLEAN.replace('false', 'maybe'), /line 2: hasLeader: expected boolean/],
  [`${CLEAN}\tflush: x\n`, /line 6: /],
])('a bad file is refused with the line, row %#', async (contents, cause) => {
  await expect(readProfile(saved('bad.yaml', contents))).rejects.toThrow(cause);
});
