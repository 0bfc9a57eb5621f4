// Asks for a StatefulSet with only client-node's reading of the configuration, to show where it needs code of ours.
import dns from 'node:dns';
import http from 'node:http';
import https from 'node:https';
import { syncBuiltinESMExports } from 'node:module';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';

// Only the tests' proxies know these names, and no resolver is to be asked.
const { lookup } = dns;
dns.lookup = (name, ...rest) => (name.endsWith('.invalid') ? process.exit(1) : lookup(name, ...rest));
syncBuiltinESMExports();
// A plugin that prompts would wait for ever, since client-node gives it no terminal.
if (process.stdin.isTTY) setTimeout(() => process.exit(1), 2000);

async function ask() {
  const config = new KubeConfig();
  config.loadFromDefault();
  const { server } = config.getCurrentCluster();
  if (server === 'http://localhost:8080') throw new Error('It fell back on a port that is not ours.');
  const namespace = config.getContextObject(config.currentContext).namespace ?? 'default';
  const options = { headers: { 'user-agent': 'kubectl-like' } };
  await config.applyToHTTPSOptions(options);
  const url = `${server}/apis/apps/v1/namespaces/${namespace}/statefulsets/db`;
  (server.startsWith('https:') ? https : http).get(url, options, () => process.exit(0));
}

void ask();
