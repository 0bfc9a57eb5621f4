// The lab's main process. The guests are in its process group, and the control plane stops when it exits.
import fs from 'node:fs';
import { startSandbox } from '../sandbox/start.ts';
import { ensureGuest } from './build/guest.ts';
import { startHub } from './hub.ts';
import { joinCluster } from './join.ts';
import { CONTROL_PLANE, KUBECONFIG, NODES } from './layout.ts';
import { bootGuest } from './qemu.ts';
import { fillShare } from './share.ts';
import { runStorage } from './storage.ts';

// Node prints an uncaught error only after the exit handlers have run, and our exit handler kills this process.
process.on('uncaughtException', (error) => {
  console.error(error);
  process.exit();
});
process.on('exit', () => process.kill(-process.pid, 'SIGKILL'));
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => process.exit());

const files = await ensureGuest();
const sandbox = await startSandbox({
  name: CONTROL_PLANE,
  nodes: 'real',
  // An emulated node can be silent for minutes on a busy machine.
  flags: { 'kube-controller-manager': ['--node-monitor-grace-period=5m'] },
});
await fillShare(sandbox);
await runStorage(sandbox);

const ports = { api: Number(new URL(sandbox.admin.server).port), hub: await startHub() };
await Promise.all(NODES.map(async (node) => joinCluster(sandbox.api, node, await bootGuest(node, files, ports))));
fs.symlinkSync(sandbox.kubeconfig, KUBECONFIG);
