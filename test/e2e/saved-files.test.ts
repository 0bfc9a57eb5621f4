import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from '../support/fixture.ts';
import { ids, paste, succeeds } from '../support/shorthand.ts';

async function save(world, name, command) {
  const file = path.join(world.dir, name);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  await paste(world, `${command} > '${file}'`);
  return file;
}

test('several files and a directory are read as one dump', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const files = [
    await save(world, 'saved/sets.json', 'kubectl get sts,pods -o json'),
    await save(world, 'saved/storage/rest.yml', 'kubectl get pvc,pv,nodes,sc -o yaml'),
  ];
  const folder = path.join(world.dir, 'saved');
  fs.symlinkSync(folder, path.join(folder, 'loop'));
  await save(world, 'saved/notes.txt', 'echo it broke');

  const several = (await succeeds(world, `status db -f ${files[0]} -f ${files[1]}`)).json;
  expect(several).toMatchObject({ files, findings: [] });
  expect(several.statefulSets[0].replicas).toMatchObject([{ state: 'ready', volumes: [{ size: '64Mi' }] }]);
  expect((await succeeds(world, `status db -f ${folder}`)).json).toEqual({
    ...several,
    file: folder,
    files: undefined,
  });

  const values = await save(world, 'saved/values.yaml', 'echo replicas: 3');
  const { json } = await succeeds(world, `status db -f ${folder}`);
  expect([ids(json), json.statefulSets]).toEqual([['files-skipped'], several.statefulSets]);
  expect((await world.run(`status db -f ${files[0]} -f ${values}`)).code).toBe(2);
});

test('other output of kubectl is refused, and the command shown saves what is needed', async ({ world }) => {
  await world.statefulSet({ replicas: 1 });
  const dump = `kubectl cluster-info dump --namespaces ${world.namespace}`;
  const folder = path.join(world.dir, 'cluster-info');
  await paste(world, `${dump} --output-directory '${folder}'`);
  const refusal = async (file) => {
    const { code, json, output } = await world.run(`status -f ${file} -o json`);
    expect(code, output).toBe(2);
    return json.findings[0];
  };

  const described = await refusal(await save(world, 'd.txt', 'kubectl describe sts,pvc'));
  expect(described.message).toMatch(/d\.txt, line \d+: /);
  expect((await refusal(await save(world, 't.txt', 'kubectl get sts,pvc'))).message).toMatch(/t\.txt, line \d+: /);
  for (const file of [await save(world, 'dump.txt', dump), await save(world, 'dump.yml', `${dump} -o yaml`), folder]) {
    expect(await refusal(file)).toMatchObject({
      id: 'bad-file',
      fix: expect.stringContaining('\nkubectl get sts,pods,pvc,pv,nodes,sc -o yaml'),
    });
  }

  await save(world, 'dump.yaml', `${described.fix.split('\n')[1]} -n ${world.namespace}`);
  expect((await succeeds(world, `status -f ${world.dir}/dump.yaml`)).json.statefulSets).toMatchObject([{ ready: 1 }]);
});
