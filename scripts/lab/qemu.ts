import { spawn, type ChildProcess } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { shellWord } from '../../src/model/command-line.ts';
import { freePort } from '../sandbox/loopback.ts';
import { ensureTool } from '../sandbox/tools.ts';
import type { GuestFiles } from './build/guest.ts';
import { API_ADDRESS, LAB_HOME, LOGS, NODES, SHARE, type LabNode } from './layout.ts';

export const QEMU = 'qemu-system-x86_64';

interface Ports {
  api: number;
  hub: number;
}

export const options = (...parts: string[]): string => parts.map((part) => part.replaceAll(',', ',,')).join(',');

/** For a guest that runs init.sh from the `share` folder, and forgets what it writes to its root disk. */
export const bootArguments = (files: GuestFiles, share: string, variables: string, cpus = 1): string[] => [
  ...['-accel', 'tcg', '-cpu', 'qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt', '-smp', String(cpus), '-m', '2G'],
  ...['-nodefaults', '-display', 'none', '-serial', 'stdio', '-no-reboot'],
  ...['-kernel', files.kernel, '-initrd', files.initrd],
  ...['-append', `console=ttyS0 no_timer_check quiet panic=-1 mitigations=off ${variables}`],
  ...['-drive', options(`file=${files.disk}`, 'format=raw', 'if=none', 'id=root', 'snapshot=on')],
  ...['-device', 'virtio-blk-pci,drive=root'],
  ...['-virtfs', options('local', `path=${share}`, 'mount_tag=share', 'security_model=none')],
];

export const consoleLogOf = ({ name }: LabNode): string => path.join(LOGS, `${name}-console.log`);

export async function bootGuest(node: LabNode, files: GuestFiles, ports: Ports): Promise<ChildProcess> {
  const index = NODES.indexOf(node) + 1;
  const kubeletPort = await freePort();
  // The kernel gives these to init.sh as its environment.
  const identity = `lab_node=${node.name} index=${index} zone=${node.zone} pool=${node.pool} port=${kubeletPort}`;
  // QEMU's own forwarding carries one connection only, while it runs a command for each.
  const relay = `${shellWord(await ensureTool('busybox'))} nc 127.0.0.1 ${ports.api}`;
  const outerNetwork = options(
    ...['user', 'model=virtio-net-pci', 'restrict=on', 'ipv6=off', `net=${API_ADDRESS}/24`],
    `hostfwd=tcp:127.0.0.1:${kubeletPort}-:${kubeletPort}`,
    `guestfwd=tcp:${API_ADDRESS}:443-cmd:${relay}`,
  );
  const args = [
    ...bootArguments(files, SHARE, identity),
    ...['-nic', outerNetwork],
    ...['-nic', `socket,model=virtio-net-pci,mac=52:54:00:00:01:0${index},connect=127.0.0.1:${ports.hub}`],
  ];
  const log = fs.openSync(consoleLogOf(node), 'a');
  // What a guest writes to its disk goes to a file in TMPDIR.
  const guest = spawn(QEMU, args, { stdio: ['ignore', log, log], env: { ...process.env, TMPDIR: LAB_HOME } });
  fs.closeSync(log);
  return guest;
}
