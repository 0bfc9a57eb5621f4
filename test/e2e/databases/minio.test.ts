/** @module-tag weekly */
import { expect, test } from '../../support/fixture.ts';
import { MinIo } from '../../support/minio/minio.ts';
import { classes } from '../../support/shorthand.ts';
import { expectAppNoneStopsTooEarly, expectDefaultRunWaits } from '../../support/slow-recovery.ts';

test('minio: a server that is Ready without its drive is waited for', { timeout: 900_000 }, async ({ world }) => {
  const minio = await MinIo.start(world);

  const { output } = await expectDefaultRunWaits(
    world,
    'migrate db --to-class fast',
    minio.recovery,
    /drives are offline/,
  );
  expect(await classes(world)).toEqual(Array(4).fill('fast'));
  expect(output).not.toContain(minio.password);
  await minio.expectNoWriteLost();

  await expectAppNoneStopsTooEarly(world, 'migrate db --to-class standard', minio.recovery);
});
