// Breaks each safety rule on purpose, in a copy of the project, and checks that the tests notice.
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';

interface Mutant {
  rule: string;
  edits: [file: string, find: RegExp, replacement: string][];
  caughtBy: [file: string, title: string];
}

const MUTANTS: Mutant[] = [
  {
    rule: '1. A volume that a replica ran on is bound or Retain',
    edits: [
      ['src/volumes/retain.ts', /(\{ annotations \}), spec: \{ persistentVolumeReclaimPolicy: 'Retain' \}/, '$1'],
    ],
    caughtBy: ['recovery', 'SIGTERM'],
  },
  {
    rule: '1. No mover writes to such a volume',
    edits: [['src/mover/pod.ts', /readOnly: true/g, 'readOnly: false']],
    caughtBy: ['production', 'rollback drops a preparation'],
  },
  {
    rule: '2. A copy counts for one held pod only',
    edits: [
      ['src/replica/steps/hold.ts', /if \(pod\) return pod\.metadata\.uid === holdId.*/, 'if (pod) return true;'],
    ],
    caughtBy: ['faults', 'the hold is stripped after the final pass'],
  },
  {
    rule: '3. No Ready replica stops while another is unready',
    edits: [['src/replica/steps/peers.ts', /if \(unready\.length === 0\) return/, 'if (unready.length >= 0) return']],
    caughtBy: ['faults', 'no further replica stops'],
  },
  {
    rule: '4. Intent is journaled before the act',
    edits: [['src/replica/clearance.ts', /await run\.save\(\);(\s+return \{ verdict: 'stop')/, '$1']],
    caughtBy: ['recovery', 'killed right after its eviction'],
  },
  {
    rule: '5. What we change for the run is put back',
    edits: [['src/operation/tidy.ts', /await ensureUnguarded\(run\);/, '']],
    caughtBy: ['production', 'rollback drops a preparation'],
  },
  {
    rule: '6. Before the commit point, a failure brings the replica back',
    edits: [['src/operation/queue.ts', /try \{\s+await bringBack\(run, replica\);/, 'try {']],
    caughtBy: ['recovery', 'SIGINT'],
  },
  {
    rule: '7. A process that has lost the lock writes nothing',
    edits: [['src/replica/steps/hold.ts', /, resourceVersion: pod\.metadata\.resourceVersion/, '']],
    caughtBy: ['recovery', 'slept through a takeover'],
  },
];

const root = path.resolve(import.meta.dirname, '..');

function isCaught({ edits, caughtBy: [file, title] }: Mutant): boolean {
  const copy = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-mutant-'));
  try {
    for (const part of ['src', 'scripts', 'test', 'plugin', 'package.json', 'tsconfig.json', 'vitest.config.ts']) {
      fs.cpSync(path.join(root, part), path.join(copy, part), { recursive: true });
    }
    for (const shared of ['node_modules', '.sandbox']) {
      fs.mkdirSync(path.join(root, shared), { recursive: true });
      fs.symlinkSync(path.join(root, shared), path.join(copy, shared));
    }
    for (const [source, find, replacement] of edits) {
      const text = fs.readFileSync(path.join(copy, source), 'utf8');
      if (text.search(find) < 0) throw new Error(`${source} no longer contains ${find}.`);
      fs.writeFileSync(path.join(copy, source), text.replace(find, replacement));
    }
    const report = path.join(copy, 'report.json');
    const args = ['run', `test/e2e/${file}.test.ts`, '-t', title, '--reporter=json', `--outputFile=${report}`];
    spawnSync(path.join(root, 'node_modules/.bin/vitest'), args, {
      cwd: copy,
      env: { ...process.env, STS_TEST_BUILD: 'bundle' },
    });
    type Report = { testResults: { assertionResults: { status: string; failureMessages: string[] }[] }[] };
    const { testResults } = JSON.parse(fs.readFileSync(report, 'utf8')) as Report;
    const [failure] = testResults
      .flatMap(({ assertionResults }) => assertionResults)
      .flatMap((each) => each.failureMessages);
    if (failure?.includes('did not build')) throw new Error(failure);
    if (failure) console.log(`  ${failure.split('\n    at ')[0]?.replace(/\s+/g, ' ').slice(0, 200)}`);
    return failure !== undefined;
  } finally {
    fs.rmSync(copy, { recursive: true, force: true });
  }
}

const chosen = MUTANTS.filter(({ rule }) => rule.startsWith(process.argv[2] ?? ''));
const survivors = chosen.filter((mutant) => {
  console.log(mutant.rule);
  return !isCaught(mutant);
});
console.log(`${chosen.length - survivors.length} caught, ${survivors.length} survived`);
for (const { rule } of survivors) console.log(`SURVIVED: ${rule}`);
process.exitCode = survivors.length === 0 ? 0 : 1;
