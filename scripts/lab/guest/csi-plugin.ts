// The CSI node plugin that a guest's kubelet calls to format, mount, measure and grow disks.
import fs from 'node:fs';
import path from 'node:path';
import { Server, ServerCredentials, status, type handleUnaryCall, type ServiceDefinition } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { DRIVER, ZONE_KEY } from '../../sandbox/layout.ts';
import { expand, measure, publish, stage, unpublish, unstage } from './loop-disks.ts';

const SOCKET = `/var/lib/kubelet/plugins/${DRIVER}/csi.sock`;
const ABILITIES = { stage: 1, measure: 2, expand: 3, singleNodeMultiWriter: 5 };

const { lab_node: node, zone } = process.env;
if (!fs.readFileSync('/proc/cmdline', 'utf8').includes(`lab_node=${node}`)) {
  throw new Error('This attaches loop devices, so it runs only in a guest of the lab.');
}

type Method = (request: never) => object | void;

const handlerFor =
  (method: Method): handleUnaryCall<object, object> =>
  (call, reply) => {
    try {
      reply(null, method(call.request as never) ?? {});
    } catch (error) {
      console.error(error);
      reply({ code: status.INTERNAL, message: String(error) });
    }
  };

function serve(socket: string, proto: string, service: string, methods: Record<string, Method>): void {
  const server = new Server();
  const definition = loadSync(`/share/${proto}`, { longs: Number })[service] as ServiceDefinition;
  const handlers = Object.entries(methods).map(([name, method]) => [name, handlerFor(method)] as const);
  server.addService(definition, Object.fromEntries(handlers));
  fs.mkdirSync(path.dirname(socket), { recursive: true });
  server.bindAsync(`unix://${socket}`, ServerCredentials.createInsecure(), (error) => {
    if (error) throw error;
  });
}

serve(SOCKET, 'csi.proto', 'csi.v1.Node', {
  NodeGetInfo: () => ({ node, mostDisks: 25, place: { labels: { [ZONE_KEY]: zone } } }),
  NodeGetCapabilities: () => ({ abilities: Object.values(ABILITIES).map((kind) => ({ call: { kind } })) }),
  NodeStageVolume: stage,
  NodeUnstageVolume: unstage,
  NodePublishVolume: publish,
  NodeUnpublishVolume: unpublish,
  NodeGetVolumeStats: measure,
  NodeExpandVolume: expand,
});
serve(`/var/lib/kubelet/plugins_registry/${DRIVER}.sock`, 'registration.proto', 'pluginregistration.Registration', {
  GetInfo: () => ({ type: 'CSIPlugin', name: DRIVER, socket: SOCKET, versions: ['1.0.0'] }),
  NotifyRegistrationStatus: () => ({}),
});
