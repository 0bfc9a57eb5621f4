import fs from 'node:fs';
import { expect, test } from 'vitest';
import { withMachine } from '../../../scripts/generate/machine.ts';
import { reference } from '../../../scripts/generate/reference.ts';
import { roleManifest, ROLES } from '../../../scripts/generate/roles.ts';

// `npm run generate` rewrites these files.

test('the command reference is up to date', () =>
  expect(reference()).toMatchFileSnapshot('../../../docs/reference.md'));

test("the picture of a replica's turn is up to date", () =>
  expect(withMachine(fs.readFileSync('docs/development/architecture.md', 'utf8'))).toMatchFileSnapshot(
    '../../../docs/development/architecture.md',
  ));

test.each(Object.keys(ROLES))('the role %s is up to date', (name) =>
  expect(roleManifest(name, ROLES[name])).toMatchFileSnapshot(`../../../plugin/rbac/${name}.yaml`),
);
