/** @module-tag weekly */
import fs from 'node:fs';
import path from 'node:path';
import { Client, envOf, expectWritesOn, runIn, scriptCommand, startServers } from '../../support/database.ts';
import { expect, test } from '../../support/fixture.ts';
import { AGREED, succeeds } from '../../support/shorthand.ts';

const IMAGE = 'lab.test/postgresql-repmgr:1';
const SCRIPT = path.join(import.meta.dirname, '../../support/repmgr/node.sh');
const PATH = '/usr/lib/postgresql/15/bin:/usr/bin:/bin';

test(
  'repmgr: the plan says that a standby takes over, and the former primary returns as one',
  { timeout: 600_000 },
  async ({ world }) => {
    const container = (name, action) => ({
      name,
      image: IMAGE,
      command: [...scriptCommand(SCRIPT), action],
      env: envOf({ PATH, PGHOST: '/tmp' }),
    });
    const server = {
      ...container('postgresql', 'start'),
      readinessProbe: {
        exec: { command: ['grep', '-qx', 'repmgrd', '/proc/1/comm'] },
        periodSeconds: 1,
        timeoutSeconds: 10,
      },
      lifecycle: { preStop: { exec: { command: ['bash', '-c', fs.readFileSync(SCRIPT, 'utf8'), 'node', 'stop'] } } },
    };
    const pod = {
      securityContext: { runAsUser: 999, runAsGroup: 999, fsGroup: 999 },
      terminationGracePeriodSeconds: 90,
    };
    await startServers(world, { replicas: 2, containers: [server], pod });
    const client = await Client.start(world, container('writer', 'write'));

    const { json } = await succeeds(world, `migrate db --to-class fast --replica 0 ${AGREED}`);
    expect(json.findings.find(({ id }) => id === 'leader')).toMatchObject({
      severity: 'info',
      message: expect.stringContaining('elect a new leader'),
    });

    const query = (replica, sql) => runIn(world, replica, ['psql', '-U', 'postgres', '-Atc', sql]);
    expect(await query('db-0', 'select pg_is_in_recovery()')).toBe('t\n');
    const writes = await client.stop();
    for (const replica of ['db-0', 'db-1'])
      await expectWritesOn(replica, writes, async (each) => (await query(each, 'select key from writes')).split('\n'));
  },
);
