import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { PassThrough, Readable } from 'node:stream';
import { buffer, text } from 'node:stream/consumers';
import { Exec, KubeConfig, type V1Status } from '@kubernetes/client-node';
import { describe } from 'vitest';
import { WebSocket } from 'ws';
import { removeSandbox } from '../../scripts/sandbox/sandbox.ts';
import { startSandbox } from '../../scripts/sandbox/start.ts';
import { execute } from '../../scripts/sandbox/tools.ts';
import { expect, onSandbox, pathOf, test, until } from '../support/fixture.ts';

const headless = (name, spec = {}) => ({
  apiVersion: 'v1',
  kind: 'Service',
  metadata: { name },
  spec: { clusterIP: 'None', selector: { app: name }, ...spec },
});

const inPod = (world, pod, script, options = {}) =>
  world.exec(['kubectl', 'exec', '-i', pod, '--', 'sh', '-c', script], options);

describe.skipIf(!onSandbox)('a simulated node', () => {
  test('resolves the names of a headless Service, as its pods come and go', async ({ world }) => {
    await world.statefulSet({ replicas: 2, parallel: true, probe: true });
    const names = ['', `.${world.namespace}.svc`, `.${world.namespace}.svc.cluster.local`].map(
      (end) => `db-1.db${end}`,
    );
    const script = names.map((name) => `nc -w 1 ${name} 1 2>&1`).join(';');
    const resolved = async () => (await inPod(world, 'db-0', script)).stdout.match(/127(\.\d+){3}|bad address/g);
    const comesToBe = (answer) =>
      until(
        `the names to give ${answer}`,
        async () => String(await resolved()) === String(names.map(() => answer)),
        60,
      );
    await comesToBe('bad address');

    await world.apply(headless('db'));
    const before = (await world.pod('db-1')).status.podIP;
    await comesToBe(before);
    await world.deletePod('db-1');
    await world.ready();
    const after = (await world.pod('db-1')).status.podIP;
    expect(after).not.toBe(before);
    await comesToBe(after);

    await world.setReady('db-1', false);
    await comesToBe('bad address');
    await world.apply(headless('db', { publishNotReadyAddresses: true }));
    await comesToBe(after);
  });

  test.for(['true', 'false'])('serves kubectl exec, with WebSockets %s', async (webSockets, { world }) => {
    await world.statefulSet({ replicas: 1, user: 999, container: { workingDir: '/data' } });
    const env = { KUBECTL_REMOTE_COMMAND_WEBSOCKETS: webSockets };
    const script = 'cat; id -u; hostname; ls ledger; grep -c ledger /proc/1/cmdline >/dev/stderr; exit 7';
    const result = await inPod(world, 'db-0', script, { env, input: 'sent\n' });
    expect(result).toMatchObject({ code: 7, stdout: 'sent\n999\ndb-0\nledger\n' });
    expect(result.stderr).toMatch(/^[1-9]\d*\ncommand terminated with exit code 7\n$/);
    const typed = await world.exec(['script', '-qec', 'kubectl exec -it db-0 -- test -t 1', '/dev/null'], { env });
    expect(typed.code).toBe(0);
  });

  test('serves the exec of the Kubernetes client for Node', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const config = new KubeConfig();
    config.loadFromFile(world.env({ as: 'admin' }).KUBECONFIG);
    const sent = randomBytes(3 << 20);
    // Before 1.30, the end of standard input would close the whole connection.
    const [stdin, stdout, stderr] = [new PassThrough(), new PassThrough(), new PassThrough()];
    Readable.from([sent]).pipe(stdin, { end: false });
    const command = ['sh', '-c', `head -c ${sent.length}; echo complaint >&2; exit 3`];
    const status = new Promise<V1Status>((resolve, reject) => {
      new Exec(config)
        .exec(world.namespace, 'db-0', 'ledger', command, stdout, stderr, stdin, false, resolve)
        .catch(reject);
    });
    const [echoed, complaint] = await Promise.all([buffer(stdout), text(stderr), status]);
    expect(echoed.equals(sent)).toBe(true);
    expect(complaint).toBe('complaint\n');
    expect(await status).toMatchObject({
      status: 'Failure',
      details: { causes: [{ reason: 'ExitCode', message: '3' }] },
    });
  });

  test('serves exec over the older WebSocket protocol, which the API server passes on as it is', async ({ world }) => {
    await world.statefulSet({ replicas: 1 });
    const { server, ca, token } = world.stage.admin;
    const url = `${server}${world.path('pods', 'db-0')}/exec?stdin=1&stdout=1&command=head&command=-n1`;
    const socket = new WebSocket(url, 'v4.channel.k8s.io', { ca, headers: { authorization: `Bearer ${token}` } });
    const messages = [];
    socket.on('message', (message) => messages.push(String(message)));
    await once(socket, 'open');
    socket.send(Buffer.from('\x00first\nsecond\n'));
    await once(socket, 'close');
    expect(messages).toEqual(['\x01first\n', '\x03{"metadata":{},"status":"Success"}']);
  });

  test('refuses exec in a container that is not running', async ({ world }) => {
    await world.statefulSet({ replicas: 1, container: { image: 'missing.test/db:1' }, wait: false });
    await until('the pod to be placed', () => world.watcher.pods.all()[0]?.status?.containerStatuses);
    const { code, stderr } = await inPod(world, 'db-0', 'true');
    expect(code).toBe(1);
    expect(stderr).toContain('container not found ("ledger")');
  });

  test('gives a pod a token of its own, and the way to the API server', async ({ world }) => {
    await world.statefulSet({ replicas: 1, user: 999, container: { image: 'lab.test/postgres:1' } });
    const { stdout, stderr } = await inPod(
      world,
      'db-0',
      `cd /var/run/secrets/kubernetes.io/serviceaccount; cat namespace; echo
      printf '%s\\r\\n' 'POST /apis/authentication.k8s.io/v1/selfsubjectreviews HTTP/1.0' \\
        "Authorization: Bearer $(cat token)" 'Content-Type: application/json' 'Content-Length: 2' '' '{}' |
        openssl s_client -quiet -verify_return_error -CAfile ca.crt -verify_ip "$KUBERNETES_SERVICE_HOST" \\
          -connect "$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT"`,
    );
    expect(stdout.split('\n')[0], stderr).toBe(world.namespace);
    expect(JSON.parse(stdout.split('\r\n\r\n')[1]).status.userInfo).toMatchObject({
      username: `system:serviceaccount:${world.namespace}:default`,
      extra: { 'authentication.kubernetes.io/pod-name': ['db-0'] },
    });
    const script = 'ls /var/run/secrets 2>&1 || true';
    expect(await world.shell(script, { automountServiceAccountToken: false })).toContain('No such file');
  });

  test('runs a real etcd cluster, whose members find each other by name after a restart', async ({ world }) => {
    const peers = [0, 1, 2].map((index) => `kv-${index}=http://kv-${index}.kv:22380`).join();
    const server = `ip=$(hostname -i); exec etcd --name $HOSTNAME --data-dir /data/etcd --initial-cluster ${peers} \\
      --listen-peer-urls http://$ip:22380 --initial-advertise-peer-urls http://$HOSTNAME.kv:22380 \\
      --listen-client-urls http://$ip:22379 --advertise-client-urls http://$HOSTNAME.kv:22379`;
    await world.apply(headless('kv', { publishNotReadyAddresses: true }));
    const container = { name: 'etcd', image: 'lab.test/etcd:1', command: ['bash', '-c', server] };
    await world.statefulSet({ name: 'kv', parallel: true, container });
    const etcdctl = (member, words) =>
      until(`etcdctl ${words}`, async () => {
        const { code, stdout } = await inPod(world, 'kv-0', `etcdctl --endpoints http://${member}.kv:22379 ${words}`);
        return code === 0 && stdout;
      });

    await etcdctl('kv-1', 'put first kept');
    await world.deletePod('kv-2');
    await etcdctl('kv-1', 'put second also');
    await world.ready('kv');
    expect(await etcdctl('kv-2', 'get --print-value-only a z')).toBe('kept\nalso\n');
  });
});

describe.skipIf(!onSandbox)('down leaves no process', () => {
  const processesNaming = (word) =>
    fs.globSync('/proc/[0-9]*/cmdline').filter((file) => {
      try {
        return fs.readFileSync(file, 'utf8').includes(word);
      } catch {
        return false;
      }
    });

  test.for(['running', 'killed'])('of any user, with the supervisor %s', async (supervisor, { onTestFinished }) => {
    const { api, dir, launch } = await startSandbox();
    onTestFinished(async () => {
      api.close();
      if (fs.existsSync(dir)) await removeSandbox(dir);
    });
    const mark = `mark-${randomBytes(6).toString('hex')}`;
    const command = ['sh', '-c', `setsid sh -c 'echo up; sleep 900; : ${mark}' & wait`];
    for (const runAsUser of [0, 999]) {
      const name = `user-${runAsUser}`;
      const containers = [{ name, image: 'busybox', command, securityContext: { runAsUser } }];
      await api.create(pathOf('pods', 'default'), { metadata: { name }, spec: { containers } });
      await until(`${name} to run`, () => api.text(`${pathOf('pods', 'default', name)}/log`).catch(() => ''));
    }
    expect(processesNaming(mark).length).toBeGreaterThanOrEqual(4);

    if (supervisor === 'killed') process.kill(Number(fs.readFileSync(`${dir}/pid`, 'utf8')), 'SIGKILL');
    await execute(process.execPath, ['scripts/sandbox.ts', 'down', launch.name]);
    expect([mark, `${dir}/`, launch.etcdDir].flatMap(processesNaming)).toEqual([]);
  });
});
