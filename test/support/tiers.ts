// Which test files belong to `npm test`. A file is in one tier as a whole, so no test is reported as skipped for
// belonging to the other.
import { globSync, readFileSync } from 'node:fs';
import path from 'node:path';

const ROOT = path.resolve(import.meta.dirname, '../..');

/** Short files whose tests each show a different thing, and need no programs beyond those of the sandbox. */
export const QUICK_END_TO_END = [
  'test/e2e/output.test.ts',
  'test/e2e/right-sizing.test.ts',
  'test/e2e/stories.test.ts',
  'test/e2e/trail.test.ts',
];

/** These copy real files many times over, or fetch programs that no quick test needs. */
export const SLOW_UNIT = [
  'test/unit/mover/blocks.test.ts',
  'test/unit/mover/copy.test.ts',
  'test/unit/mover/large-files.property.test.ts',
  'test/unit/mover/property.test.ts',
  'test/unit/mover/traps.test.ts',
  'test/unit/release/release.test.ts',
  'test/unit/sandbox/tools.test.ts',
];

const hasTag = (file: string, tag: string): boolean =>
  new RegExp(`'${tag}'|@module-tag ${tag}`).test(readFileSync(path.join(ROOT, file), 'utf8'));

/** The files of the tier `quick` or `rest`, or of both. A tag narrows the end-to-end files to those that have it. */
export function testFiles({ tier, tag }: { tier?: string; tag?: string }): { unit: string[]; e2e: string[] } {
  if (tier && tier !== 'quick' && tier !== 'rest') throw new Error(`STS_TEST_TIER must be quick or rest, not ${tier}.`);
  const filesIn = (folder: string, isQuick: (file: string) => boolean): string[] =>
    globSync(`test/${folder}/**/*.test.{ts,tsx}`, { cwd: ROOT }).filter(
      (file) => !tier || isQuick(file) === (tier === 'quick'),
    );
  return {
    unit: filesIn('unit', (file) => !SLOW_UNIT.includes(file)),
    e2e: filesIn('e2e', (file) => QUICK_END_TO_END.includes(file)).filter((file) =>
      tag ? hasTag(file, tag) : !hasTag(file, 'weekly'),
    ),
  };
}
