// Copies a tree with the agent in the real default image, confined as a mover is. It needs Docker, and root.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import { DEFAULT_MOVER_IMAGE } from '../../src/model/mover-image.ts';
import {
  AGENT_COMMAND,
  CODE_VARIABLE,
  CONFIG_VARIABLE,
  WRITING_CAPABILITIES,
} from '../../src/mover/spec/agent-config.ts';
import { AGENT, configFor } from '../bench/copy-rig.ts';

const TREE = `head -c 9M /dev/urandom >table; ln table twin; ln -s nowhere link; mkfifo pipe; mknod null c 1 3
  mkdir -m 2700 own; truncate -s 1G own/sparse; echo x >>own/sparse; chown -R 999:999 own
  setfattr -n user.a -v 1 table; setfacl -m u:5:r table`;

const dir = fs.mkdtempSync(path.join(os.tmpdir(), 'sts-image-'));
const folders = ['source', 'target', 'scratch', 'mover'];
for (const folder of folders) fs.mkdirSync(path.join(dir, folder));
execFileSync('sh', ['-ec', TREE], { cwd: path.join(dir, 'source') });
fs.writeFileSync(path.join(dir, 'mover/signal'), 'final release changed');

const config = configFor('source');
config.paths.result = '/scratch/result';
const env = { [CODE_VARIABLE]: AGENT, [CONFIG_VARIABLE]: JSON.stringify(config) };
const options = [
  ...['--rm', '--read-only', '--network=none', '--cap-drop=ALL', '--security-opt=no-new-privileges'],
  ...WRITING_CAPABILITIES.map((name) => `--cap-add=${name}`),
  ...folders.map((folder) => `--volume=${dir}/${folder}:/${folder}${folder === 'source' ? ':ro' : ''}`),
  ...Object.keys(env).map((name) => `--env=${name}`),
];
execFileSync('docker', ['run', ...options, DEFAULT_MOVER_IMAGE, ...AGENT_COMMAND], {
  env: { ...process.env, ...env },
  stdio: 'inherit',
});

const differences = execFileSync('rsync', ['-aHAXnic', '--delete', '--numeric-ids', 'source/', 'target'], { cwd: dir });
if (differences.length > 0) throw new Error(`The copy differs:\n${differences.toString()}`);
fs.rmSync(dir, { recursive: true });
