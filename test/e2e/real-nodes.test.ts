import fs from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe } from 'vitest';
import { runIn } from '../support/database.ts';
import { expect, onSandbox, pathOf, test, until } from '../support/fixture.ts';
import { claimOn } from '../support/hand-made.ts';
import { realSummaryOf, withSummaries } from '../support/kubelet-summaries.ts';
import { bindingsOf, nodesOf, patchNode } from '../support/placement.ts';
import { detach, ends, expectRunnerGone } from '../support/runner.ts';
import { AGREED, capacities, classes, ids, paste, podUids, refused, succeeds } from '../support/shorthand.ts';

// What takes real kubelets and filesystems, on the nodes a1, a2 and b1 of another cluster.

const logOf = (world, pod = 'db-0') => world.api.text(`${world.path('pods', pod)}/log`);

async function kubectl(world, command: string) {
  const result = await world.exec(`kubectl sts-storage ${command}`);
  expect(result.code, result.output).toBe(0);
  return result;
}

describe.skipIf(onSandbox)('on real nodes', { tags: 'real-nodes' }, () => {
  test('a hand-made local volume and a hostPath inside it have the same files', async ({ world }) => {
    const { a1 } = await world.nodes();
    const folder = `/mnt/${world.namespace}`;
    const volumes = {
      outer: await world.handMadeVolume({ node: a1, local: { path: folder } }),
      inner: await world.handMadeVolume({ node: a1, hostPath: { path: `${folder}/inner`, type: 'DirectoryOrCreate' } }),
    };
    for (const [name, volume] of Object.entries(volumes)) await claimOn(world, name, volume);

    await world.shell('echo kept >/inner/note', { claims: ['inner'] });
    expect(await world.shell('cat /outer/inner/note', { claims: ['outer'] })).toBe('kept\n');
  });

  test('a pod has a token, and reaches the API server', async ({ world }) => {
    // busybox has no TLS that the server accepts, and the server says so in plain text.
    const output = await world.shell(`test -s /var/run/secrets/kubernetes.io/serviceaccount/token
printf 'GET / HTTP/1.0\\r\\n\\r\\n' | nc -w 30 "$KUBERNETES_SERVICE_HOST" "$KUBERNETES_SERVICE_PORT"`);
    expect(output).toContain('Client sent an HTTP request to an HTTPS server');
  });

  test("a profile's script is answered through the kubelet, and one that runs out of time is ended", async ({
    world,
  }) => {
    await world.statefulSet({ replicas: 1 });
    const statusWith = async (script: string) => {
      const file = path.join(world.dir, 'ledger.yaml');
      fs.writeFileSync(file, `name: ledger\nhasLeader: false\nstate: ${script}\n`);
      return (await world.run(`status db --app-file ${file}`)).output;
    };
    const processes = () => runIn(world, 'db-0', ['ps', '-o', 'args']);

    expect(await statusWith('echo healthy=yes; echo role=writer')).toMatch(/db-0 +ready +writer/);

    const hanging = statusWith('sleep 6$((1 + 1))7 | cat');
    await until('the script to start', async () => (await processes()).includes('sleep 627'));
    expect(await hanging).toContain('did not finish within');
    await until('the script to end', async () => !/sleep 627|sts_text/.test(await processes()));
  });

  test('through kubectl, three replicas on one node are resized, spread and migrated', async ({ world }) => {
    const { a1, a2 } = await world.nodes();
    await world.statefulSet({ on: [a1, a1, a1], parallel: true });
    const [bindings, pods] = [await bindingsOf(world), await podUids(world)];

    await kubectl(world, `resize db --size 128Mi ${AGREED}`);
    expect([await capacities(world), await podUids(world)]).toEqual([Array(3).fill('128Mi'), pods]);

    // The disks can't reach b1, which is in another zone.
    await refused(world, 'relocate db --spread node', 'partial-spread');
    await kubectl(world, `relocate db --spread node --accept partial-spread ${AGREED}`);
    expect([(await nodesOf(world)).sort(), await bindingsOf(world)]).toEqual([[a1, a1, a2], bindings]);

    await kubectl(world, `migrate db --to-class fast ${AGREED}`);
    expect(await classes(world)).toEqual(Array(3).fill('fast'));
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });

  test("a detached migration finishes although its runner's pods are deleted mid-turn", async ({ world }) => {
    await world.statefulSet({ replicas: 2, parallel: true });
    const runner = await detach(world, `migrate db --to-class fast ${AGREED}`);
    const isDown = (name) => () => world.watcher.pods.get(`${world.namespace}/${name}`)?.metadata.deletionTimestamp;
    await until('the first turn', isDown('db-1'), 600);
    const [lease] = await world.api.list(pathOf('leases', runner.namespace));
    await world.api.delete(pathOf('pods', runner.namespace, lease.spec.holderIdentity.split(' ')[0]), {
      gracePeriodSeconds: 0,
    });
    await until('the second turn', isDown('db-0'), 900);
    await world.api.delete(pathOf('pods', runner.namespace));

    await ends(world, 0);
    expect(await classes(world)).toEqual(['fast', 'fast']);
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
    await expectRunnerGone(world, runner);
  });

  test('df in the pod shows the new size, after growth in use and while detached', async ({ world }) => {
    const onStart =
      '(while :; do df -Pm /live /cold | while read -r _ size _ _ _ at; do echo "df $at $size"; done; sleep 2; done) &';
    await world.statefulSet({ replicas: 1, onStart, volumes: { live: {}, cold: { class: 'offline' } } });
    const df = async (at) => Number([...(await logOf(world)).matchAll(new RegExp(`df ${at} (\\d+)`, 'g'))].at(-1)?.[1]);
    const [uid] = await podUids(world);

    await succeeds(world, `resize db --volume live --size 256Mi ${AGREED}`);
    await until('df to show /live', async () => (await df('/live')) > 200);
    expect(await podUids(world)).toEqual([uid]);
    await succeeds(world, `resize db --volume cold --size 256Mi --allow-restart ${AGREED}`);
    await until('df to show /cold', async () => (await df('/cold')) > 200);
    await world.expectNoWriteLost();
  });

  test("a kubelet's own figures name a full disk and an empty one, and the commands resize them", async ({ world }) => {
    const { a1 } = await world.nodes();
    // Fills /full to 90%, as df counts it.
    const onStart = `[ -e /full/filler ] || dd if=/dev/zero of=/full/filler bs=64k \\
count=$(df -Pk /full | awk 'END { printf "%d", (($3 + $4) * 0.9 - $3) / 64 }'); sync`;
    await world.statefulSet({ on: [a1], onStart, volumes: { full: {}, empty: { size: '2Gi' } } });
    const via = await withSummaries(world, (node) => realSummaryOf(world, node));
    const status = async () => (await succeeds(world, 'status --usage-timeout 2m', { via })).json;

    // A kubelet measures about once a minute.
    const measured = async () => {
      await sleep(10_000);
      const json = await status();
      return json.statefulSets[0].sizing?.length === 2 && json;
    };
    const report = await until('both disks to be measured', measured, 300);
    const [{ sizing, replicas }] = report.statefulSets;
    expect(sizing).toMatchObject([
      { template: 'full', need: 'grow', suggested: '96Mi' },
      { template: 'empty', need: 'shrink', suggested: '1Gi' },
    ]);
    expect(report.sizing).toEqual({ addBytes: 32 * 2 ** 20, saveBytes: 2 ** 30 });
    const df = await world.exec('kubectl exec db-0 -- df -P /full');
    const percent = Number(/(\d+)% +\/full/.exec(df.stdout)?.[1]);
    expect(Math.abs(replicas[0].volumes[0].usage.percent - percent), df.output).toBeLessThanOrEqual(5);

    for (const { command } of sizing) await paste(world, `${command} ${AGREED}`);
    expect((await capacities(world)).sort()).toEqual(['1Gi', '96Mi']);
    await world.expectNoWriteLost();
  });

  test('a tree is the same after a shrink, and after a copy to another zone', async ({ world }) => {
    const onStart = `[ -e /data/tree ] || (mkdir /data/tree; cd /data/tree
head -c 3000000 /dev/urandom >table; ln table linked; ln -s nowhere dangling; mkfifo pipe; truncate -s 200M sparse
mkdir -m 2700 own '#redo'; echo x >'#redo/a b'; echo y >own/f; chown -R 999:999 own
setfattr -n user.note -v kept table; setfacl -m u:5:r table)
(cd /data/tree; echo "tree $({ find . | sort | while read -r each; do stat -c '%N %F %a %u:%g %h %Y' "$each"; done
md5sum table own/f '#redo/a b'; stat -c '%s %b' sparse; getfattr -d table; getfacl -n table; } | md5sum) $(df -Pm . | tail -n 1)")`;
    const { a1, b1 } = await world.nodes();
    await world.statefulSet({ on: [a1], size: '128Mi', onStart });
    const tree = async () => /tree (\w+) +- +\S+ +(\d+)/.exec(await logOf(world)).slice(1);
    const [digest] = await tree();

    await succeeds(world, `resize db --size 32Mi --allow-shrink ${AGREED}`);
    await world.ready();
    const [shrunk, mebibytes] = await tree();
    expect([shrunk, Number(mebibytes) <= 32]).toEqual([digest, true]);

    await succeeds(world, `relocate db --to-zone zone-b --allow-copy ${AGREED}`);
    await world.ready();
    expect([(await tree())[0], await nodesOf(world)]).toEqual([digest, [b1]]);
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });

  test("four replicas move to a pool that lacks one disk's zone, and a leftover claim is removed", async ({
    world,
    onTestFinished,
  }) => {
    const { a1, a2, b1 } = await world.nodes();
    await patchNode(world, b1, { metadata: { labels: { pool: 'old' } } });
    onTestFinished(async () => void (await world.exec(`kubectl label --overwrite node ${b1} pool=new`)));
    await world.statefulSet({ on: [b1, a1, a2, a2], parallel: true });
    const [, ...following] = await bindingsOf(world);
    const move = 'relocate db --to-node-selector pool=new --accept stacking';
    expect((await refused(world, move, 'volume-zone')).message).toMatch(/db-0.*zone-b.*zone-a/);

    await succeeds(world, `${move} --allow-copy ${AGREED}`);
    expect([await nodesOf(world), (await bindingsOf(world)).slice(1)]).toEqual([Array(4).fill(a2), following]);

    await world.scale(3);
    expect(ids((await succeeds(world, 'status db')).json)).toContain('leftover-claims');
    await succeeds(world, 'cleanup db --leftovers --yes --confirm db');
    expect(await world.claims()).toHaveLength(3);
    await world.expectNoWriteLost();
    await world.expectNothingLeft();
  });
});
