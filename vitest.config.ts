import { globSync, readFileSync } from 'node:fs';
import { defineConfig, type Plugin } from 'vitest/config';
import { PROGRAM_SUFFIX, programText } from './scripts/build/program-text.ts';

const programs: Plugin = {
  name: 'programs-as-text',
  load: async (id) =>
    id.endsWith(PROGRAM_SUFFIX)
      ? `export default ${JSON.stringify(await programText(id.slice(0, -PROGRAM_SUFFIX.length)))}`
      : null,
};

const TAGS = [
  { name: 'story', description: 'Part of `npm test`' },
  {
    name: 'weekly',
    description: 'Left out unless STS_TEST_TAG names it: its server takes long to fetch and to start',
    skip: process.env.STS_TEST_TAG !== 'weekly',
  },
  { name: 'real-nodes', description: 'Part of `npm run lab -- test`' },
];

// --tags-filter would hold for the unit tests too, and would load every file to find out that most have no such tag.
const tag = process.env.STS_TEST_TAG;
const endToEnd = globSync('test/e2e/**/*.test.ts', { cwd: import.meta.dirname });
const mentions = (name: string) => (file: string) =>
  new RegExp(`'${name}'|@module-tag ${name}`).test(readFileSync(`${import.meta.dirname}/${file}`, 'utf8'));
const chosen = tag ? { include: endToEnd.filter(mentions(tag)), tagsFilter: [tag] } : { include: endToEnd };

// Tests share another cluster's nodes, so there they run one at a time.
const onSandbox = !process.env.STS_TEST_KUBECONFIG;
// They mostly wait for controllers, so several fit on a core. A file has few tagged ones, so those take more workers.
const sandboxPace = tag ? { workers: 4, testsEach: 2 } : { workers: 2, testsEach: 4 };
const { workers, testsEach } = onSandbox ? sandboxPace : { workers: 1, testsEach: 1 };
// Projects with the same group and number share their workers, so unit tests run beside the last end-to-end files.
const groupOrder = 1;

export default defineConfig({
  test: {
    globalSetup: 'test/support/tools-on-path.ts',
    projects: [
      {
        plugins: [programs],
        test: {
          name: 'unit',
          include: ['test/unit/**/*.test.{ts,tsx}'],
          tags: TAGS,
          maxWorkers: workers,
          sequence: { groupOrder },
          testTimeout: 60_000,
          hookTimeout: 120_000,
        },
      },
      {
        plugins: [programs],
        test: {
          name: 'e2e',
          ...chosen,
          tags: TAGS,
          globalSetup: 'test/support/global-setup.ts',
          maxWorkers: workers,
          maxConcurrency: onSandbox ? Number(process.env.STS_TEST_CONCURRENCY ?? testsEach) : testsEach,
          sequence: { concurrent: true, groupOrder },
          testTimeout: onSandbox ? 300_000 : 1_800_000,
          hookTimeout: 300_000,
        },
      },
    ],
  },
});
