import fs from 'node:fs';
import path from 'node:path';
import { describe } from 'vitest';
import { TOOLS_IMAGE } from '../../scripts/sandbox/layout.ts';
import { expect, test, until } from '../support/fixture.ts';
import {
  AGREED,
  atPhase,
  capacities,
  classes,
  evictedThrough,
  podUids,
  refused,
  retire,
  succeeds,
  templateOf,
} from '../support/shorthand.ts';

// A replicated store. Each replica serves its files over HTTP. One that starts empty is Ready at once, and then
// fetches them from a peer; the first of all invents them. An annotation names the peers, so a test chooses when.
const STORE = `
trap 'exit 0' TERM
httpd -f -p "$POD_IP:8730" -h /data </dev/null &
fetch() { if [ "$1" = none ]; then head -c 100000 /dev/urandom; else wget -q -O - "http://$1:8730/rows"; fi; }
until [ -e /data/rows ]; do
  for peer in $(cat /peers/list); do
    fetch "$peer" >/data/partial && mv /data/partial /data/rows && break
  done
  sleep 0.2
done
while :; do echo "synced $(md5sum </data/rows) $(df -Pm /data | tail -n 1)"; sleep 1 & wait $!; done`;

async function store(world, options) {
  const list = { path: 'list', fieldRef: { fieldPath: "metadata.annotations['peers']" } };
  const container = {
    name: 'store',
    image: process.env.STS_TEST_IMAGE ?? TOOLS_IMAGE,
    command: ['sh', '-c', STORE.replaceAll('$', () => '$$')],
    env: [{ name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } }],
    volumeMounts: ['data', 'scratch', 'peers'].map((name) => ({ name, mountPath: `/${name}` })),
  };
  await world.statefulSet({
    parallel: true,
    container,
    pod: { volumes: [{ name: 'peers', downwardAPI: { items: [list] } }] },
    ...options,
  });
  const tell = (pod, peers) => world.api.patch(world.path('pods', pod), { metadata: { annotations: { peers } } });
  const synced = (pod) =>
    until(`${pod} to sync`, async () =>
      /synced (\w+) +- +\S+ +(\d+)/.exec(await world.api.text(`${world.path('pods', pod)}/log`)),
    );
  await tell('db-0', 'none');
  const [, digest] = await synced('db-0');
  for (const pod of ['db-1', 'db-2']) await tell(pod, (await world.pod('db-0')).status.podIP).then(() => synced(pod));
  return { digest, synced };
}

/** Introduces a new pod to its peers, and passes once it has their data. */
function gateIn(world) {
  const file = path.join(world.dir, 'gate.sh');
  const script = `export KUBECONFIG=${world.env({ as: 'admin' }).KUBECONFIG}
kubectl logs "$STS_POD" | grep -q synced && { echo "$STS_MOMENT $STS_POD" >>"${file}.log"; exit 0; }
peers=$(kubectl get pods --field-selector "metadata.name!=$STS_POD" -o 'jsonpath={.items[*].status.podIP}')
kubectl annotate --overwrite pod "$STS_POD" "peers=$peers"
exit 1`;
  fs.writeFileSync(file, script);
  return { flag: `--gate 'sh ${file}'`, passes: () => fs.readFileSync(`${file}.log`, 'utf8').trim().split('\n') };
}

test(
  'a rebuild shrinks and changes class with no copy: each replica refills from its peers before the next',
  { tags: 'real-nodes' },
  async ({ world }) => {
    const to = world.sandbox ? 'limited' : 'fast';
    const { digest, synced } = await store(world, { size: '128Mi' });
    const gate = gateIn(world);
    const rebuild = `migrate db --to-class ${to} --size 64Mi --allow-shrink --strategy rebuild`;
    await refused(world, rebuild, 'ready-means-synced');
    expect((await world.run(`${rebuild} ${gate.flag} --yes`)).code).toBe(2);

    const proxy = await world.proxy();
    await succeeds(world, `${rebuild} ${gate.flag} --confirm db ${AGREED}`, { via: proxy });

    const at = (pattern) => proxy.writes.findIndex(({ method, path }) => pattern.test(`${method} ${path}`));
    expect(at(/^POST \S+\/statefulsets/)).toBeLessThan(at(/eviction/));
    const created = proxy.writes.filter(({ method, path }) => method === 'POST' && /\/pods\?/.test(path));
    const roles = created.map(({ body }) => JSON.parse(body).metadata.labels['sts-storage/role']);
    expect(roles.filter((role) => role !== 'steering')).toEqual([]);
    expect(gate.passes()).toEqual(
      [2, 1, 0].flatMap((ordinal) => [`before-stop db-${ordinal}`, `after-start db-${ordinal}`]),
    );
    for (const pod of ['db-0', 'db-1', 'db-2']) {
      const [, found, mebibytes] = await synced(pod);
      expect([found, Number(mebibytes) <= 64]).toEqual([digest, true]);
    }
    expect([await classes(world), await capacities(world)]).toEqual([Array(3).fill(to), Array(3).fill('64Mi')]);
    expect((await templateOf(world)).storageClassName).toBe(to);
    expect((await world.volumes()).filter(({ metadata }) => metadata.labels?.['sts-storage/kept'])).toHaveLength(3);
    await world.expectNothingLeft();
  },
);

test('a rebuild of two replicas is refused', async ({ world }) => {
  await world.statefulSet({ replicas: 2, parallel: true });
  const { message } = await refused(
    world,
    'migrate db --to-class fast --strategy rebuild --gate true',
    'rebuild-peers',
  );
  expect(message).toContain('it has 2 replicas');
});

describe('a rebuild that was interrupted', () => {
  const REBUILD = 'migrate db --to-class fast --strategy rebuild --confirm db';
  const volumeNames = async (world) => (await world.claims()).map(({ spec }) => spec.volumeName);

  async function killedAt(world, moment, stage) {
    await world.statefulSet({ parallel: true });
    const [via, before] = [await world.proxy(), await volumeNames(world)];
    via.kill(moment, atPhase(stage));
    await world.run(`${REBUILD} --order 0,1,2 --gate true ${AGREED}`, { via });
    return before;
  }

  test.for([0, 1])('empties nothing once the StatefulSet is scaled to %i', async (scale, { world }) => {
    const before = await killedAt(world, 'before', 'stopping');
    await world.scale(scale);

    const { code, json } = await world.run(`resume db --gate true ${AGREED} -o json`);

    expect([code, json.failure.id, await volumeNames(world)]).toEqual([1, 'rebuild-peers', before]);
  });

  test('puts a held replica back if a peer has gone meanwhile', async ({ world }) => {
    const before = await killedAt(world, 'after', 'releasing');
    world.watcher.waive('one-down');
    await world.api.patch(world.path('statefulsets', 'db'), { spec: { replicas: 2 } });

    const { code, json } = await world.run(`resume db --gate true ${AGREED} -o json`);

    expect([code, json.failure.id, await volumeNames(world)]).toEqual([1, 'rebuild-peers', before]);
    await world.expectNoWriteLost();
  });

  test('keeps it held, and not empty, if its old class is retired too', async ({ world }) => {
    const before = await killedAt(world, 'after', 'releasing');
    world.watcher.waive('one-down');
    const [held] = await podUids(world);
    const allow = await retire(world, 'standard');
    await world.api.patch(world.path('statefulsets', 'db'), { spec: { replicas: 2 } });

    const { code, json } = await world.run('resume db --gate true --yes --timeout 10s -o json', { watchdog: false });
    expect([code, json.failure.id, (await podUids(world))[0]]).toEqual([1, 'replica-held', held]);

    await allow();
    await succeeds(world, `rollback db --gate true ${AGREED}`);
    expect(await volumeNames(world)).toEqual(before);
    await world.expectNoWriteLost();
  });

  test('and half rolled back, asks the gate about the emptied replica before it goes on', async ({ world }) => {
    world.watcher.waive('writes-kept');
    await world.statefulSet({ parallel: true });
    const refilling = `${REBUILD} --gate '[ "$STS_POD $STS_MOMENT" != "db-2 after-start" ]' --yes --settle 0s`;
    const [first, halfway, via] = [await world.proxy(), await world.proxy(), await world.proxy()];
    first.kill('after', /^PATCH \S+\/persistentvolumes\/.*kept-at/);
    await world.run(refilling, { via: first });
    await world.ready();
    halfway.kill('after', /^PUT \S+\/configmaps\/.*undoing/);
    await world.run(`rollback db --gate true ${AGREED}`, { via: halfway });

    const { json } = await world.run(`${refilling} --timeout 5s -o json`, { via });

    expect([json.failure?.message, evictedThrough(via)]).toEqual([expect.stringMatching(/db-2: .*after-start/), []]);
    await succeeds(world, `${REBUILD} --gate true ${AGREED}`);
    expect(await classes(world)).toEqual(['fast', 'fast', 'fast']);
    await world.expectNothingLeft();
  });
});
