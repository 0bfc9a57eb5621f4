// A sandbox's main process. The control plane is in its process group, and it simulates the nodes.
import { spawn } from 'node:child_process';
import fs from 'node:fs';
import http from 'node:http';
import path from 'node:path';
import { startControlPlane } from './control-plane.ts';
import type { Launch, Running } from './layout.ts';
import { listen } from './loopback.ts';
import { containerProcesses, killAll } from './processes.ts';
import { simulate } from './simulation.ts';

const dir = process.argv[2] ?? '';
const launch = JSON.parse(fs.readFileSync(path.join(dir, 'launch.json'), 'utf8')) as Launch;

process.on('exit', () => killAll([...containerProcesses(dir), -process.pid]));
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => process.exit());
if (launch.lifetime === 'process') {
  // stdin closes when the process that started us exits, for any reason. `down` then cleans up.
  process.stdin.resume().on('close', () => {
    const script = path.join(import.meta.dirname, '../sandbox.ts');
    spawn(process.execPath, [script, 'down', launch.name], { detached: true, stdio: 'ignore' });
  });
}

const plane = await startControlPlane(launch);
if (launch.runtime) await simulate(launch, launch.runtime, plane);

const control = http.createServer((request, response) => {
  if (request.headers.authorization !== plane.admin.token) response.writeHead(401).end();
  else if (request.url !== '/restart-api-server') response.writeHead(404).end();
  else {
    plane.restartApiServer().then(
      () => response.end(),
      (error) => response.writeHead(500).end(String(error)),
    );
  }
});
const running: Running = { pid: process.pid, admin: plane.admin, controlPort: await listen(control) };
fs.writeFileSync(path.join(dir, 'sandbox.part'), JSON.stringify(running));
fs.renameSync(path.join(dir, 'sandbox.part'), path.join(dir, 'sandbox.json'));
