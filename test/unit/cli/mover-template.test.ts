import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { readMoverTemplate } from '../../../src/cli/read-settings-file.ts';

const folder = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-template-'));
afterAll(() => fs.rmSync(folder, { recursive: true }));

function read(contents) {
  fs.writeFileSync(path.join(folder, 'mover.yaml'), contents);
  return readMoverTemplate(path.join(folder, 'mover.yaml'));
}

const CLEAN = 'metadata:\n  labels: { tier: 1 }\nspec:\n  containers:\n    - resources: { limits: { cpu: 0.5 } }\n';
const MEANT = {
  metadata: { labels: { tier: '1' } },
  spec: { containers: [{ resources: { limits: { cpu: '0.5' } } }] },
};

test.each([
  ['clean', CLEAN],
  ['with a byte order mark and Windows line ends', `\uFEFF${CLEAN.replaceAll('\n', '\r\n')}`],
  ['in UTF-16', Buffer.from(`\uFEFF${CLEAN}`, 'utf16le')],
  ['between document marks, with an empty key', `---\n${CLEAN}  tolerations:\n---\n`],
  ['as JSON', JSON.stringify(MEANT)],
])('a template that is %s', async (_, contents) => {
  expect(await read(contents)).toEqual(MEANT);
});

test.each([
  ['', /must hold one document/],
  [`${CLEAN}---\n${CLEAN}`, /must hold one document/],
  ['words', /line 1: expected a mapping/],
  ['kind: Deployment', /line 1: kind: expected Pod/],
  ['spec:\n\ttolerations: []', /line 2: /],
  ['spec:\n  nodeName: a1', /line 2: spec.nodeName: a template can't set this/],
  ['metadata:\n  annotations:\n    sts-storage/signal: x', /line 3: .*sts-storage\/signal: a template can't set this/],
  ['spec:\n  containers: [{ resources: { limits: { memory: 1GB } } }]', /line 2: .*memory: expected a quantity/],
  ['#'.repeat(40_000), /larger than 32 KiB/],
])('a bad one is refused with the cause, row %#', async (contents, cause) => {
  await expect(read(contents)).rejects.toThrow(cause);
});
