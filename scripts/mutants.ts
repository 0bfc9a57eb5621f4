// Breaks the source on purpose, in a copy of the project, and checks that the tests notice.
import { MUTANTS } from './mutants/list.ts';
import { ProjectCopy } from './mutants/project-copy.ts';
import { judge, type Outcomes } from './mutants/verdict.ts';

const names = process.argv.slice(2);
const unknown = names.find((name) => !Object.hasOwn(MUTANTS, name));
if (unknown !== undefined) {
  console.error(`There is no mutant named "${unknown}". Usage: npm run test:mutants -- [NAME...]\n`);
  for (const [name, { breaks }] of Object.entries(MUTANTS)) console.error(`  ${name.padEnd(24)} ${breaks}`);
  process.exit(2);
}

// Those of the kernel rig boot a QEMU guest, so they run only by name.
const chosen = Object.entries(MUTANTS).filter(([name, { caughtBy }]) =>
  names.length > 0 ? names.includes(name) : !caughtBy[0].startsWith('test/kernel/'),
);
const unmutated = new Map<string, Outcomes>();
const notCaught: string[] = [];
using copy = new ProjectCopy();
for (const [name, mutant] of chosen) {
  const key = mutant.caughtBy.join('\n');
  const without = unmutated.get(key) ?? copy.test(mutant.caughtBy);
  unmutated.set(key, without);
  const { result, reason } = judge(without, copy.testWith(mutant));
  console.log(`${name}: ${result}\n  ${mutant.breaks}\n  ${reason}`);
  if (result !== 'caught') notCaught.push(name);
}
console.log(`${chosen.length - notCaught.length} of ${chosen.length} caught`);
if (notCaught.length > 0) {
  console.log(`Not caught: ${notCaught.join(', ')}`);
  process.exitCode = 1;
}
