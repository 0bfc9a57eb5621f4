import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import { ensureTool } from '../../scripts/sandbox/tools.ts';
import { expect, test, until } from '../support/fixture.ts';
import { leftovers } from '../support/leftovers.ts';
import { attachmentsOf, eventOf } from '../support/storage.ts';

const image = process.env.STS_TEST_IMAGE ?? 'lab.test/tools:1';
const HOLD = { metadata: { finalizers: ['test/hold'] } };
const brokenRules = async (world) => (await world.watcher.violations()).map(({ rule }) => rule);

test('a held pod ends, lets go of its disk and lingers, and its successor finds every write', async ({ world }) => {
  await world.statefulSet({
    replicas: 2,
    parallel: true,
    volumes: { data: {}, raw: { claim: { volumeMode: 'Block' } } },
  });
  const volume = await world.volume('data-db-0');
  expect(await attachmentsOf(world, volume)).toHaveLength(1);

  await world.api.patch(world.path('pods', 'db-0'), HOLD);
  await world.api.create(`${world.path('pods', 'db-0')}/eviction`, {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name: 'db-0' },
  });
  await until('the kubelet to let go', async () => (await world.pod('db-0')).metadata.deletionGracePeriodSeconds === 0);
  const held = await world.pod('db-0');
  expect(held.status.phase).toBe('Succeeded');
  expect(held.status.containerStatuses[0].state.terminated.exitCode).toBe(0);
  await until('the disk to detach', async () => (await attachmentsOf(world, volume)).length === 0);

  await world.api.patch(world.path('pods', 'db-0'), { metadata: { finalizers: null } });
  await world.ready();
  expect((await world.pod('db-0')).metadata.uid).not.toBe(held.metadata.uid);
  await world.expectNoWriteLost();
  await world.expectNothingLeft();
});

test('each program in the image runs on the OpenSSL that it has outside, wherever it came from', async ({ world }) => {
  world.needsSandbox();
  const versions = (text) => /OpenSSH_.*OpenSSL \S+/.exec(text)?.[0] ?? text;
  for (const program of ['ssh', 'sshd'] as const) {
    const outside = versions(spawnSync(await ensureTool(program), ['-V'], { encoding: 'utf8' }).stderr);
    expect(outside).toMatch(/^OpenSSH_/);
    expect(versions(await world.shell(`${program} -V 2>&1 || true`))).toBe(outside);
  }
});

test('init containers run first, a crash is retried and then backs off, and TERM can be ignored', async ({ world }) => {
  const volumeMounts = [{ name: 'data', mountPath: '/data' }];
  const initContainers = [{ name: 'first', image, command: ['sh', '-c', 'echo 7 >/data/code'], volumeMounts }];
  await world.statefulSet({ replicas: 1, pod: { initContainers }, onStart: 'exit "$(cat /data/code)"', wait: false });
  await world.statefulSet({ name: 'deaf', replicas: 1, onStart: "trap '' TERM" });
  const statusOf = async (pod) => (await world.pod(pod)).status.containerStatuses?.[0] ?? {};

  await world.api.patch(world.path('pods', 'deaf-0'), HOLD);
  await world.deletePod('deaf-0', { gracePeriodSeconds: 2 });
  expect(await until('the kill', async () => (await statusOf('deaf-0')).state.terminated)).toMatchObject({
    exitCode: 137,
  });
  await until('the back-off', async () => {
    const { restartCount, state } = await statusOf('db-0');
    return restartCount > 0 && state.waiting?.reason === 'CrashLoopBackOff';
  });
  expect((await statusOf('db-0')).lastState.terminated.exitCode).toBe(7);
});

test('a container has its user, read-only mounts, live annotations and a termination message', async ({ world }) => {
  const script = `id -u; touch /read-only/file; cat /about/word; until grep -q go /about/word; do sleep 0.1; done
    echo; echo "$(POD) \\$(POD)" >/dev/stderr; printf done >/dev/termination-log; exit 3`.replace('\\$', () => '\\$$');
  await world.api.create(world.path('pods'), {
    metadata: { name: 'one', annotations: { word: 'wait\n' } },
    spec: {
      restartPolicy: 'Never',
      securityContext: { runAsUser: 999 },
      volumes: [
        { name: 'empty', emptyDir: {} },
        {
          name: 'about',
          downwardAPI: { items: [{ path: 'word', fieldRef: { fieldPath: "metadata.annotations['word']" } }] },
        },
      ],
      containers: [
        {
          name: 'main',
          image,
          command: ['sh', '-c', script],
          env: [{ name: 'POD', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } }],
          volumeMounts: [
            { name: 'empty', mountPath: '/read-only', readOnly: true },
            { name: 'about', mountPath: '/about' },
          ],
        },
      ],
    },
  });
  const log = (query) => world.api.text(`${world.path('pods', 'one')}/log?${query}`);
  await until('the first lines', async () => /wait/.test(await log('').catch(() => '')));
  const followed = log('follow=true');
  await world.api.patch(world.path('pods', 'one'), { metadata: { annotations: { word: 'go' } } });

  expect(await followed).toBe('999\ntouch: /read-only/file: Read-only file system\nwait\n\none $(POD)\n');
  expect(await log('tailLines=1')).toBe('one $(POD)\n');
  await until('the pod to fail', async () => (await world.pod('one')).status.phase === 'Failed');
  expect((await world.pod('one')).status.containerStatuses[0].state.terminated).toMatchObject({
    exitCode: 3,
    message: 'done',
  });
});

test('the image has busybox, and rsync that works over its own sshd', async ({ world }) => {
  const output = await world.shell(`cd /tmp; readlink "$(which find)"; echo carried >from
    ssh-keygen -q -t ed25519 -N '' -f key
    server='/usr/sbin/sshd -i -f /dev/null -h /tmp/key -o AuthorizedKeysFile=/tmp/key.pub -o StrictModes=no'
    printf '%s\\n' "ProxyCommand $server" 'StrictHostKeyChecking no' 'LogLevel ERROR' >config
    rsync -a -e 'ssh -F config -i key' from server:/tmp/to; cat to`);
  expect(output).toMatch(/busybox\ncarried\n/);
});

test('an unknown image is not pulled', async ({ world }) => {
  await world.statefulSet({ replicas: 1, container: { image: 'missing.test/db:1' }, wait: false });
  expect((await eventOf(world, 'Failed')).message).toContain('missing.test/db:1');
  await until(
    'the back-off',
    async () => (await world.pod('db-0')).status.containerStatuses[0].state.waiting.reason === 'ImagePullBackOff',
  );
});

test('a lost node stops nothing until it is back', async ({ world }) => {
  world.needsSandbox();
  const { a1, b1 } = await world.nodes();
  await world.statefulSet({ on: [b1, a1], parallel: true, probe: true, user: 999 });
  expect((await world.pods()).map(({ spec }) => spec.nodeName)).toEqual([b1, a1]);
  await world.setReady('db-1', false);
  await world.setReady('db-1', true);
  const { uid } = (await world.pod('db-0')).metadata;

  await world.setNodeState(b1, 'not-ready');
  await world.deletePod('db-0');
  const ledger = `${await world.files('data-db-0')}/ledger`;
  const { size } = fs.statSync(ledger);
  await until('more writes', () => fs.statSync(ledger).size > size + 64);
  expect(await world.pod('db-0')).toMatchObject({ metadata: { uid }, status: { phase: 'Running' } });

  await world.setNodeState(b1, 'ready');
  await world.ready();
  await world.expectNoWriteLost();
});

test('the watcher notices each broken rule, and a deleted claim takes its data along', async ({ world }) => {
  world.needsSandbox();
  await world.statefulSet({ replicas: 2, parallel: true });
  expect(await brokenRules(world)).toEqual([]);

  await world.api.create(world.path('pods'), {
    metadata: {
      name: 'mover',
      labels: { 'app.kubernetes.io/managed-by': 'sts-storage', 'sts-storage/operation': 'x' },
    },
    spec: {
      nodeName: (await world.pod('db-0')).spec.nodeName,
      restartPolicy: 'Never',
      volumes: [{ name: 'old', persistentVolumeClaim: { claimName: 'data-db-0' } }],
      containers: [
        {
          name: 'mover',
          image: 'busybox',
          command: ['rm', '/old/ledger'],
          volumeMounts: [{ name: 'old', mountPath: '/old' }],
        },
      ],
    },
  });
  await until('the mover to end', async () => (await world.pod('mover')).status.phase === 'Succeeded');
  expect(await brokenRules(world)).toEqual(['movers-only-read', 'target-empty']);
  expect(await leftovers(world)).toEqual(['pods/mover is temporary']);
  await expect(world.expectNoWriteLost()).rejects.toThrow(/data-db-0 lacks/);

  await world.api.patch(world.path('pods', 'db-0'), HOLD);
  for (const pod of ['db-0', 'db-1']) await world.api.delete(world.path('pods', pod));
  await world.api.patch(world.path('pods', 'db-0'), { metadata: { finalizers: null } });
  await world.ready();
  const files = await world.files('data-db-1');
  await world.scale(1);
  await world.api.delete(world.path('persistentvolumeclaims', 'data-db-1'));
  await until('the data to go', () => !fs.existsSync(files));

  await world.run('status db');
  await world.api.delete(world.path('statefulsets', 'db'), { propagationPolicy: 'Foreground' });

  const broken = await brokenRules(world);
  expect(broken.toSorted()).toEqual([
    'done-holds',
    'movers-only-read',
    'one-down',
    'target-empty',
    'volumes-kept',
    'writes-kept',
  ]);
  world.watcher.waive(...broken);
});

test('the proxy counts writes, and loses, rejects and expires what it is told to', async ({ world }) => {
  const proxy = await world.proxy();
  const kubectl = (command) => world.exec(`kubectl ${command}`, { via: proxy });
  proxy.reject(1, 403);
  proxy.loseReply(/^POST .*second/s);
  proxy.expireWatches(3);

  expect((await kubectl('create configmap first')).stderr).toContain('injected fault');
  expect((await kubectl('create configmap second')).code).toBe(1);
  const watching = kubectl(`get --raw ${world.path('secrets')}?watch=1`);
  await until('the watch', () => proxy.requests.some(({ type, status }) => type === 'watch' && status === 200));
  await kubectl('create configmap third');

  expect((await watching).json).toMatchObject({ type: 'ERROR', object: { code: 410 } });
  expect(proxy.writes.map(({ status }) => status)).toEqual([undefined, 201, 201]);
});

test('the proxy kills before or after a write, pauses, and reports a fault that never fired', async ({ world }) => {
  const proxy = await world.proxy();
  const create = (name) => world.exec(`kubectl create configmap ${name}`, { via: proxy });
  const stored = async () => (await world.api.list(world.path('configmaps'))).map(({ metadata }) => metadata.name);
  let whilePaused;
  proxy.kill('before', 1);
  proxy.kill('after', 2);
  proxy.pause('before', 3, async () => (whilePaused = await stored()));
  const idle = proxy.kill('before', 99);

  expect([await create('one'), await create('two')]).toMatchObject([{ signal: 'SIGKILL' }, { signal: 'SIGKILL' }]);
  expect((await create('three')).code).toBe(0);
  expect(whilePaused.filter((name) => !name.startsWith('kube-'))).toEqual(['two']);
  await expect(world.verify()).rejects.toThrow(/never fired/);
  idle.optional = true;
});

test('pods and watches outlive a restart of the API server', async ({ ownCluster: world }) => {
  await world.statefulSet({ replicas: 1 });
  await world.sandbox.restartApiServer();
  await world.deletePod('db-0');
  await world.ready();
  expect(world.watcher.starts()).toHaveLength(2);
  await world.expectNoWriteLost();
});
