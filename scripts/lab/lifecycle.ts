import { spawn } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { groupProcesses, killAll } from '../sandbox/processes.ts';
import { removeSandbox } from '../sandbox/sandbox.ts';
import { sandboxDir } from '../sandbox/start.ts';
import { onPath } from '../sandbox/tools.ts';
import { until } from '../sandbox/until.ts';
import { ensureGuest } from './build/guest.ts';
import { ensureImageArchive } from './build/image.ts';
import { IMAGES } from './images.ts';
import { CONTROL_PLANE, KUBECONFIG, LAB_HOME, LOGS } from './layout.ts';
import { QEMU } from './qemu.ts';

const SUPERVISOR = path.join(import.meta.dirname, 'supervisor.ts');
const PID_FILE = path.join(LAB_HOME, 'pid');
const PACKAGE_OF = { [QEMU]: 'qemu-system-x86', 'mkfs.ext4': 'e2fsprogs' };

function checkMachine(): void {
  if (process.arch !== 'x64' || !onPath('apt-get')) {
    throw new Error('The lab needs Debian on x86-64, because it makes its guests from this machine’s package sources.');
  }
  const missing = Object.entries(PACKAGE_OF).filter(([program]) => !onPath(program));
  if (missing.length === 0) return;
  throw new Error(
    `The lab needs ${missing.map(([program]) => program).join(' and ')}:\n` +
      `  sudo apt-get install --no-install-recommends ${missing.map(([, name]) => name).join(' ')}`,
  );
}

const supervisorId = (): number => (fs.existsSync(PID_FILE) ? Number(fs.readFileSync(PID_FILE, 'utf8')) : NaN);
/** The processes of the supervisor and the guests. Guests may outlive the supervisor. */
const labProcesses = (): number[] => groupProcesses(supervisorId(), [LAB_HOME]);
const isSupervised = (): boolean => labProcesses().includes(supervisorId());

export const isLabUp = (): boolean => isSupervised() && fs.existsSync(KUBECONFIG);

export async function startLab(): Promise<void> {
  checkMachine();
  if (isSupervised()) throw new Error('The lab is running already. Stop it with: npm run lab -- down');
  await removeLab();
  // The supervisor would build these too, but the user wouldn't see its progress.
  await ensureGuest();
  for (const [name, image] of Object.entries(IMAGES)) await ensureImageArchive(name, image);

  console.error(`Booting the nodes, which takes minutes. Their logs are in ${LOGS}`);
  fs.mkdirSync(LAB_HOME, { mode: 0o700 });
  const logFile = path.join(LAB_HOME, 'supervisor.log');
  const log = fs.openSync(logFile, 'a');
  // The argument only lets us recognize this process later.
  const supervisor = spawn(process.execPath, [SUPERVISOR, LAB_HOME], { detached: true, stdio: ['ignore', log, log] });
  supervisor.unref();
  fs.writeFileSync(PID_FILE, String(supervisor.pid));
  await until('the lab to start', () => !isSupervised() || isLabUp(), Infinity);
  if (!isLabUp()) throw new Error(`The lab did not start:\n${fs.readFileSync(logFile, 'utf8')}`);
}

/** Also removes a lab that is half started or has crashed. */
export async function removeLab(): Promise<void> {
  // Do this first. Otherwise the control plane would notice that its owner is gone, and remove itself concurrently.
  if (fs.existsSync(sandboxDir(CONTROL_PLANE))) await removeSandbox(sandboxDir(CONTROL_PLANE));
  if (labProcesses().length > 0) killAll([-supervisorId()]);
  await until('the lab to stop', () => labProcesses().length === 0);
  await fs.promises.rm(LAB_HOME, { recursive: true, force: true, maxRetries: 10 });
}
