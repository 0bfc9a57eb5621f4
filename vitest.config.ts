import { defineConfig, type Plugin } from 'vitest/config';
import { PROGRAM_SUFFIX, programText } from './scripts/build/program-text.ts';
import { testFiles } from './test/support/tiers.ts';

const programs: Plugin = {
  name: 'programs-as-text',
  load: async (id) =>
    id.endsWith(PROGRAM_SUFFIX)
      ? `export default ${JSON.stringify(await programText(id.slice(0, -PROGRAM_SUFFIX.length)))}`
      : null,
};

const TAGS = [
  { name: 'weekly', description: 'Part of `npm run test:databases` only: its server is slow to fetch and to start' },
  { name: 'real-nodes', description: 'Part of `npm run lab -- test`' },
];

const { STS_TEST_TIER: tier, STS_TEST_TAG: tag } = process.env;
const files = testFiles({ tier, tag });

// Outside the sandbox, tests share the cluster's nodes, so they run one at a time.
const onSandbox = !process.env.STS_TEST_KUBECONFIG;
// Tests mostly wait for controllers, so several fit on a core. A file has few tests with a tag, so a tag gets more workers.
const sandboxPace = tag ? { workers: 4, testsEach: 2 } : { workers: 2, testsEach: 4 };
const { workers, testsEach } = onSandbox ? sandboxPace : { workers: 1, testsEach: 1 };
// Projects with the same group and number share their workers, so unit tests run beside the last end-to-end files.
const groupOrder = 1;

const KERNEL = { name: 'kernel', include: ['test/kernel/*.test.ts'], testTimeout: 900_000, hookTimeout: 900_000 };

export default defineConfig({
  test: {
    globalSetup: 'test/support/tools-on-path.ts',
    projects: [
      {
        plugins: [programs],
        test: {
          name: 'unit',
          include: files.unit,
          tags: TAGS,
          maxWorkers: workers,
          sequence: { groupOrder },
          testTimeout: 60_000,
          hookTimeout: 120_000,
        },
      },
      // It boots a QEMU guest, so it runs only when asked for.
      ...(process.env.STS_TEST_KERNEL ? [{ test: KERNEL }] : []),
      {
        plugins: [programs],
        test: {
          name: 'e2e',
          include: files.e2e,
          ...(tag && { tagsFilter: [tag] }),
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
