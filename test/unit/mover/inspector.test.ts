import { describe, expect } from 'vitest';
import { hasRealUsers } from '../../../scripts/bench/copy-rig.ts';
import { sh } from '../../support/file-tree.ts';
import { test } from './rig.ts';

const put = (offset, bytes) => `printf '${bytes}' | dd of=disk bs=1 seek=${offset} conv=notrunc status=none`;
// The same bytes each time, so that none of them spells a signature.
const NOISE = `python3 -c 'import random, sys; sys.stdout.buffer.write(random.Random(1).randbytes(4 << 20))' >disk`;

describe.concurrent('the inspector', () => {
  test.for([
    ['nothing', ':', 'nothing', ''],
    ['an empty lost+found', 'mkdir lost+found', 'nothing', ''],
    ['a file in lost+found', 'mkdir lost+found; : >lost+found/#12', 'contents', 'lost+found/#12'],
    ['a file called lost+found', ': >lost+found', 'contents', 'lost+found'],
    ['a hidden file', ': >.lock', 'contents', '.lock'],
    ['an empty folder', 'mkdir pgdata', 'contents', 'pgdata'],
    ['a dangling link', 'ln -s nowhere link', 'contents', 'link'],
    ['a name that spells a report', `: >"$(printf 'x\\n{"phase":"done"}\\033')"`, 'contents', 'x?{"phase":"done"}?'],
    ['many files', 'touch $(seq 20)', 'contents', /^(\d+, ){5}and more$/],
  ])('finds %s', async ([, script, kind, description], { open }) => {
    const rig = open();
    sh(rig.target, script);
    const { found } = await rig.inspect();
    expect(found).toEqual({ kind, description: description.exec ? expect.stringMatching(description) : description });
  });

  test.for([
    ['zeros', ':', 'nothing', /^$/],
    ['the noise of an encrypted disk', NOISE, 'nothing', /^$/],
    ['ext4', put(1080, '\\123\\357'), 'contents', /ext/],
    ['a GPT', put(512, 'EFI PART'), 'contents', /partition/],
    ['LUKS amid noise', `${NOISE}; ${put(0, 'LUKS\\272\\276')}`, 'contents', /LUKS/],
    ["an application's own bytes", put(9000, 'ledger'), 'data', /first/],
    ['bytes at the end', put(4 * 2 ** 20 - 10, 'label'), 'data', /last/],
  ])('on a device, finds %s', async ([, script, kind, description], { open }) => {
    const rig = open({ config: { isBlock: true } });
    sh(rig.target, `truncate -s 4M disk; ${script}`);
    expect((await rig.inspect()).found).toEqual({ kind, description: expect.stringMatching(description) });
  });

  test.skipIf(!hasRealUsers).for([
    ["root's own lost+found", 'mkdir -m 700 lost+found', { found: { kind: 'nothing' } }],
    ['a folder closed to it', 'mkdir -m 700 secret', { found: { kind: 'contents' } }],
    ['a volume closed to it', 'touch file; chmod 711 .', { phase: 'failed', failure: { cause: 'unreadable' } }],
  ])('as another user, meets %s', async ([, script, report], { open }) => {
    const rig = open({ uid: 999 });
    sh(rig.target, script);
    expect(await rig.inspect()).toMatchObject(report);
  });
});
