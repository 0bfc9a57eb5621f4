// client-node's KubeConfig imports the dependencies of all its methods: several megabytes, read at every start and too
// many for the ConfigMap that holds a runner's code.
import type { Plugin } from 'esbuild';

/** Imported only for its typed clients, and for auth providers that we never use. */
const UNUSED = /^(\.\/gen\/index\.js|undici|socks|openid-client|jsonpath-plus)$/;
const CLIENT_NODE = /[\\/]@kubernetes[\\/]client-node[\\/]dist[\\/]\w+\.js$/;

export const clientNodeWithoutClients: Plugin = {
  name: 'client-node-without-clients',
  setup(bundler) {
    const namespace = 'client-node';
    for (const filter of [UNUSED, /^socks-proxy-agent$/]) {
      bundler.onResolve({ filter }, ({ path, importer, resolveDir }) =>
        CLIENT_NODE.test(importer) ? { path, namespace, pluginData: resolveDir } : null,
      );
    }
    bundler.onLoad({ filter: UNUSED, namespace }, () => ({ contents: 'module.exports = {};' }));
    // Few runs have a SOCKS proxy, so it loads on first use.
    bundler.onLoad({ filter: /^socks-proxy-agent$/, namespace }, ({ path, pluginData }) => ({
      contents: `module.exports = { get SocksProxyAgent() { return require('${path}').SocksProxyAgent; } };`,
      resolveDir: String(pluginData),
    }));
  },
};
