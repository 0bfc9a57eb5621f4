import * as fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { COMMANDS } from '../../../src/cli/commands/all.ts';
import { helpFor } from '../../../src/cli/help.ts';
import { parse } from '../../../src/cli/parse.ts';
import { readGoal } from '../../../src/cli/read-goal.ts';
import { readSettings } from '../../../src/cli/read-settings.ts';
import { repeated } from '../../../src/cli/result.ts';
import { requireTarget } from '../../../src/cli/targets.ts';
import { sizeIn, startIn, timeIn, tolerationIn } from '../../../src/cli/values.ts';
import { settingsFrom } from '../../../src/journal/settings.ts';
import { shellWord } from '../../../src/model/command-line.ts';
import { formatDuration, parseDuration } from '../../../src/model/duration.ts';
import { bytesOf, toQuantity } from '../../../src/model/quantity.ts';
import { wordsOf } from '../../support/program.ts';
import { execFileSync } from 'node:child_process';

function complaintOf(work) {
  try {
    work();
  } catch (error) {
    expect(error.kind).toBe('usage');
    return `${error.message} ${error.details.fix ?? ''}`;
  }
  return 'accepted';
}

function read(line) {
  const { command, input } = parse(wordsOf(line));
  requireTarget(command.name, input);
  return { input, settings: readSettings(input), goal: readGoal(command.name, input) };
}

describe('sizes', () => {
  test.each([
    ['20Gi', { to: '20Gi' }],
    ['1.5Ti', { to: '1536Gi' }],
    ['500G', { to: '500G' }],
    ['1e9', { to: '1G' }],
    ['0.1Gi', { to: '0.1Gi' }],
    ['+10Gi', { by: '10Gi' }],
    ['+12.5%', { byPercent: 12.5 }],
  ])('%s is read', (text, size) => expect(sizeIn(text)).toEqual(size));

  test.each([
    ['20GB', 'Write 20Gi for powers of 1024, or 20G'],
    ['20gi', 'Write 20Gi.'],
    ['20 Gi', 'Write 20Gi.'],
    ['20GiB', 'Write 20Gi.'],
    ['1,5Ti', 'Write 1.5Ti.'],
    ['20', 'Did you mean 20Gi?'],
    ['+20', 'Did you mean +20Gi?'],
    ['500m', 'thousandths of a byte. Write 500Mi'],
    ['20%', '+20%'],
    ['0Gi', 'from 1Mi'],
    ['9Ei', 'to 7Ei'],
    ['-5Gi', 'such as 20Gi'],
  ])('%s is refused with the right spelling', (text, hint) => expect(complaintOf(() => sizeIn(text))).toContain(hint));

  test('a quantity is written and read back exactly', () => {
    const sizes = fc.tuple(
      fc.bigInt({ min: 0n, max: 10n ** 6n }),
      fc.constantFrom(1n, 1000n, 1024n, 2n ** 30n, 10n ** 12n),
    );
    fc.assert(
      fc.property(sizes, ([amount, unit]) => bytesOf(toQuantity(amount * unit)) === amount * unit),
      { seed: 1 },
    );
  });
});

test('durations', () => {
  expect(['90s', '1h30m', '7d', '100ms', '0', '10', '5 m'].map(parseDuration)).toEqual([
    90,
    5400,
    604800,
    0.1,
    0,
    undefined,
    undefined,
  ]);
  expect([3.14, 9.97, 252, 7500, 273600].map(formatDuration)).toEqual(['3.1s', '10s', '4m12s', '2h05m', '3d04h']);
});

test('a deadline that has just passed is not taken for tomorrow', () => {
  const at = (day, hour, minute) => new Date(2027, 2, day, hour, minute).getTime();
  expect(timeIn('deadline', '22:30', at(2, 22, 35))).toBe(at(2, 22, 30));
  expect(timeIn('deadline', '00:15', at(2, 23, 45))).toBe(at(3, 0, 15));
  expect(timeIn('deadline', '30m', at(2, 22, 0))).toBe(at(2, 22, 30));
  expect(complaintOf(() => timeIn('deadline', '2027-02-30T10:00:00Z', 0))).toContain('not a time');
});

test('a time of day to start at is the next one, unless it came within the hour', () => {
  const at = (day, hour, minute) => new Date(2027, 2, day, hour, minute).getTime();
  expect(startIn('22:00', at(2, 9, 0))).toBe(at(2, 22, 0));
  expect(startIn('22:00', at(2, 22, 30))).toBe(at(2, 22, 0));
  expect(startIn('02:00', at(2, 9, 0))).toBe(at(3, 2, 0));
  expect(startIn('2h', at(2, 9, 0))).toBe(at(2, 11, 0));
});

test('tolerations', () => {
  expect(tolerationIn('pool=db:NoSchedule')).toEqual({
    key: 'pool',
    operator: 'Equal',
    value: 'db',
    effect: 'NoSchedule',
  });
  expect(tolerationIn('example.com/gpu')).toEqual({ key: 'example.com/gpu', operator: 'Exists' });
});

test('any text in a suggested command stays one word in a shell', async () => {
  const words = await fc.sample(fc.string({ unit: fc.constantFrom(...`a '"$\`\\;*\n!#~`) }), { seed: 1, numRuns: 200 });
  const printed = execFileSync('sh', ['-c', `printf '%s\\0' ${words.map(shellWord).join(' ')}`], { encoding: 'utf8' });
  expect(printed.split('\0').slice(0, -1)).toEqual(words);
});

describe('the command line', () => {
  test.each(['db', 'sts/db', 'statefulset/db', 'statefulset.apps/db', 'sts db'])('%s names db', (name) =>
    expect(read(`resize ${name} --size 1Gi`).input.name).toBe('db'),
  );

  test.each([
    ['deploy/web', 'deployment/web'],
    ['deployments.apps/web', 'deployment/web'],
    ['deployment web', 'deployment/web'],
    ['pvc/a.b', 'pvc/a.b'],
    ['PersistentVolumeClaim/files', 'pvc/files'],
    ['deployment', 'deployment'],
  ])('%s names %s', (typed, name) => expect(read(`resize ${typed} --size 1Gi`).input.name).toBe(name));

  test("kubectl's habits work", () => {
    const { input } = read('-nprod --context=eu resize -Ay -ojson --size=1Gi');
    expect(['namespace', 'context', 'output'].map(input.text)).toEqual(['prod', 'eu', 'json']);
    expect(['all-namespaces', 'yes', 'dry-run'].map(input.has)).toEqual([true, true, false]);
  });

  test('a flag may come before the command, and `help` may be a name', () => {
    const { command, input } = parse(wordsOf('-y --size 1Gi -n status resize help'));
    expect([command.name, input.name, input.text('namespace'), input.has('yes')]).toEqual([
      'resize',
      'help',
      'status',
      true,
    ]);
  });

  test.each([
    'help resize',
    'resize -h',
    '-h resize',
    '--help resize',
    'resize a b --colour -o xml --help',
    'resize --help --size',
  ])('%s asks for help', (line) =>
    expect(parse(wordsOf(line))).toMatchObject({ wants: 'help', command: { name: 'resize' } }),
  );

  test.each(['-h', '--help', 'help'])('%s alone asks for the list of commands', (word) =>
    expect(parse([word])).toEqual({ wants: 'help' }),
  );

  test('the command may come after --', () => expect(parse(wordsOf('-n prod -- status db')).input.name).toBe('db'));

  test('a command is passed on as it was typed', () => {
    const gate = `'a' "$STS_POD" --flag=1 'b'`;
    for (const words of [['--gate', gate], [`--gate=${gate}`]])
      expect(parse(['resume', 'db', ...words]).input.text('gate')).toBe(gate);
  });

  test("the order and the mover's image and secret reach the settings, and a flag beats the environment", () => {
    vi.stubEnv('STS_STORAGE_MOVER_IMAGE', 'from.test/env:1');
    onTestFinished(() => void vi.unstubAllEnvs());
    const settingsOf = (flags) => readSettings(parse(wordsOf(`migrate db --to-class fast ${flags}`)).input);
    expect(settingsFrom(settingsOf('--order 0,2 --mover-pull-secret pull'))).toMatchObject({
      order: [0, 2],
      moverPullSecret: 'pull',
      moverImage: 'from.test/env:1',
    });
    expect(settingsOf('--mover-image from.test/flag:1').moverImage).toBe('from.test/flag:1');
  });

  test('a fleet command is printed to paste, with no consent and no credential', () => {
    const { input } = parse(wordsOf(`resize -A -l 'tier in (a,b)' --size +1Gi --gate=-x --token secret -y -ojson`));
    const address = { namespace: 'prod', connectionFlags: ['--context', 'eu'] };
    const again = parse(wordsOf(repeated(address, 'resize', input)).slice(2)).input;
    expect(['selector', 'size', 'gate', 'context'].map(again.text)).toEqual(['tier in (a,b)', '+1Gi', '-x', 'eu']);
    expect(['all-namespaces', 'token', 'yes', 'output'].map(again.has)).toEqual([true, false, false, false]);
  });

  test.each(COMMANDS)('$name --help has examples, and each of its flags', (command) => {
    const help = helpFor(parse([command.name, '--help']).command);
    expect(help).toMatch(new RegExp(`Examples:\\n  # .+\\n  kubectl sts-storage ${command.name}`));
    for (const flag of Object.keys(command.flags)) expect(help).toContain(`--${flag}`);
  });

  test.each([
    '--size wal=2Gi --size data=+10%',
    '--size data=+10%,wal=2Gi',
    '--volume wal --size 2Gi --volume data --size +10%',
  ])('%s gives each volume its own size', (flags) => {
    expect(read(`resize db ${flags}`).goal.volumes).toEqual([
      { name: 'data', size: { byPercent: 10 } },
      { name: 'wal', size: { to: '2Gi' } },
    ]);
  });

  test('the same flags in another order are the same goal', () => {
    expect(read('relocate db --to-node b --to-node a --replica 1 --replica 0').goal).toEqual(
      read('relocate db --replica 0,1 --to-node a,b').goal,
    );
  });

  test.each([
    ['resiez db', 'Did you mean resize?'],
    ['resize db', 'needs --size'],
    ['resize --size 1Gi', "needs a StatefulSet's name"],
    ['resize db --size', '--size needs a value'],
    ['resize db --size 20 Gi', 'no space'],
    ['resize db --size 1Gi --size 2Gi', 'more than once'],
    ['resize db --size data=1Gi --size 2Gi', 'all must'],
    ['resize db --size data=1Gi --size data=2Gi', 'two sizes'],
    ['resize db --size data=1Gi --volume wal', 'a size for each --volume'],
    ['migrate db --from-class gp2 --to-class gp2', 'the same StorageClass'],
    ['resize db --size 1Gi --force', '--accept'],
    ['resize db --size 1Gi --to-zone a', 'belongs to migrate, relocate, evacuate'],
    ['resize db --size 1Gi --dry-run=server', 'takes no value'],
    ['resize db --size 1Gi -n', '-n needs a value: NAMESPACE'],
    ['resize db --size=', '--size needs a value: SIZE'],
    ['resize db --size 1Gi --strategy=', '--strategy needs a value: HOW'],
    ['resize db --size 1Gi --strategy copi', "--strategy can't be copi. Did you mean copy?"],
    ['resize db --siez 1Gi --colour red', 'no flag --siez. Did you mean --size?'],
    ['resize db --size 1Gi -f x', 'no flag -f. It belongs to status'],
    ['resize db --size 1Gi --name db', 'no flag --name'],
    ['status -o manifests', 'json, wide'],
    ['--toString resize', 'no flag --toString'],
    ['-n prod', 'No command was given'],
    ['help resiez', 'Did you mean resize?'],
    ['resize db --size 1Gi -o xml', 'json, manifests, yaml'],
    ['resize db -A --size 1Gi', 'not both'],
    ['resize db --size 1Gi --accept shrink', "can't be overridden"],
    ['resize db --size 1Gi --accept qouta', 'quota'],
    ['resize db --size 1Gi --timeout 10', '10s or 10m'],
    ['resize db --size 1Gi --replica db-1', '--replica 1'],
    ['resize db --size 1Gi --constructor x', 'no flag --constructor'],
    ['resize daemonset/db --size 1Gi', 'not the name of a StatefulSet, a Deployment or a PVC'],
    ['migrate db --to-class fast --size +1Gi', 'needs an absolute --size'],
    ['migrate db --to-class fast --order 1,1', 'twice'],
    ['migrate db --to-class fast --order 1 --leader-selector a=b', "can't be combined"],
    ['migrate db --to-class fast --switchover true', 'needs --leader-selector'],
    ['relocate db', 'needs to know where'],
    ['relocate db --to-node a --pin --replica 0', "can't be combined with --replica"],
    ['relocate db --to-node a --tolerate x', 'needs --pin'],
    ['evacuate db --from-node a', 'Unexpected argument db'],
  ])('%s is refused', (line, cause) => expect(complaintOf(() => read(line))).toContain(cause));
});
