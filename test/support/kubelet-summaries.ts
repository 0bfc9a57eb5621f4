// An API server refuses to proxy to a kubelet on loopback, where the sandbox's and the lab's are.
import { once } from 'node:events';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { CONTROL_PLANE } from '../../scripts/lab/layout.ts';
import { listen } from '../../scripts/sandbox/loopback.ts';
import { Sandbox } from '../../scripts/sandbox/sandbox.ts';
import { sandboxDir } from '../../scripts/sandbox/start.ts';
import type { World } from './world.ts';

/** A `via` which answers for the kubelets and passes every other request on. */
export async function withSummaries(world: World, summaryOf: (node: string) => string | Promise<string>) {
  const { admin, proxyTls } = world.stage;
  const relay = https.createServer(proxyTls, async (request, response) => {
    const { url = '', method, headers } = request;
    const [, node] = /^\/api\/v1\/nodes\/([^/]+)\/proxy\/stats\/summary/.exec(url) ?? [];
    try {
      if (node) return void response.end(await summaryOf(node));
      const options = { ca: admin.ca, servername: admin.servername, method, headers };
      const [reply] = await once(request.pipe(https.request(admin.server + url, options)), 'response');
      reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    } catch (error) {
      console.error(`${method} ${url}: ${error}`);
      response.writeHead(502).end();
    }
  });
  world.companions.defer(() => relay.close().closeAllConnections());
  return { url: `https://127.0.0.1:${await listen(relay)}` };
}

/** Made once: a guest's clock is a little behind, so a new certificate isn't valid there yet. */
let identity: ReturnType<Sandbox['clientCertificate']> | undefined;

/** A real kubelet's summary, unchanged. One in the lab is asked as its API server asks for logs. */
export async function realSummaryOf(world: World, node: string): Promise<string> {
  const { addresses, daemonEndpoints } = (await world.node(node)).status;
  if (!addresses.some(({ address }) => address === '127.0.0.1')) {
    return world.api.text(`/api/v1/nodes/${node}/proxy/stats/summary`);
  }
  const { cert, key } = await (identity ??= new Sandbox(sandboxDir(CONTROL_PLANE)).clientCertificate('/CN=test'));
  const url = `https://127.0.0.1:${daemonEndpoints.kubeletEndpoint.Port}/stats/summary`;
  // A kubelet signs its own certificate.
  const [reply] = await once(https.get(url, { cert, key, rejectUnauthorized: false }), 'response');
  const body = await text(reply);
  if (reply.statusCode !== 200) throw new Error(`The kubelet of ${node} answered ${reply.statusCode}: ${body}`);
  return body;
}
