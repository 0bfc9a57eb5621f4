// Ways to configure a client. Each says what real kubectl does with it, and the program must do the same.

/** What a case is built from. */
export interface World {
  server: string;
  port: string;
  ca: string;
  /** The certificate that the server presents. */
  served: string;
  /** The token of a user called ann, bob or root. Only root may impersonate. */
  token(user: string): string;
  /** Of a user called carol. */
  cert: string;
  key: string;
  /** Addresses of a plain relay, and of HTTP, SOCKS and HTTPS proxies, which all lead to the server. */
  relay: string;
  proxy: string;
  socks: string;
  tlsProxy: string;
  /** The URL of a `kubectl proxy`, which is admin for whoever brings no credential. */
  plain: string;
  /** The URL of an OIDC provider that renews any token to olga's. */
  issuer: string;
}

export interface Setup {
  /** By path from the case's folder, which is also HOME. We run in its `cwd` folder. */
  files?: Record<string, string | object>;
  /** KUBECONFIG, as paths from the case's folder. Default: `config`. */
  list?: string[];
  env?: Record<string, string>;
  flags?: string[];
  /** `account` is mounted as a pod's service account. */
  inPod?: true;
  /** Typed at a terminal. */
  typed?: string;
}

/** What reaches the server, where it differs from ann in `default`, directly; or the program's own words for a refusal. */
export type Expected = { user?: string; namespace?: string; via?: string; as?: object } | RegExp;

const V1 = 'client.authentication.k8s.io/v1';

export function kubeconfigCases(world: World): [string, Setup, Expected][] {
  const { server, port, ca, served, token, cert, key, relay, proxy, socks, tlsProxy, plain, issuer } = world;
  const trusted = { server, 'certificate-authority-data': btoa(ca) };
  const [ann, bob, root] = ['ann', 'bob', 'root'].map((user) => ({ token: token(user) }));
  const entries = (noun, byName) => Object.entries(byName).map(([name, entry]) => ({ name, [noun]: entry }));
  const file = ({ current = undefined, clusters = {}, users = {}, contexts = {} }) => ({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': current,
    clusters: entries('cluster', clusters),
    users: entries('user', users),
    contexts: entries('context', contexts),
  });
  const simple = (user: object = ann, cluster: object = trusted, namespace = undefined) =>
    file({
      current: 'x',
      clusters: { c: cluster },
      users: { u: user },
      contexts: { x: { cluster: 'c', user: 'u', namespace } },
    });
  const only = (...parts) => ({ files: { config: simple(...parts) } });
  const two = file({
    current: 'one',
    clusters: { direct: trusted, relayed: { ...trusted, server: `https://${relay}` } },
    users: { ann, bob },
    contexts: { one: { cluster: 'direct', user: 'ann' }, two: { cluster: 'relayed', user: 'bob', namespace: 'prod' } },
  });
  const second = { user: 'bob', namespace: 'prod', via: 'tcp' };
  const flagged = (...flags) => ({ files: { config: two }, flags });

  const credential = (status, apiVersion = V1) => JSON.stringify({ apiVersion, kind: 'ExecCredential', status });
  const plugin = (script, more = {}) => ({
    exec: { apiVersion: V1, interactiveMode: 'Never', command: 'sh', args: ['-c', script], ...more },
  });
  const printing = (status) => `printf %s '${credential(status)}'`;
  const asking = `printf 'Password: ' >&2; read -r answer; printf '${credential({ token: '%s' })}' "$answer"`;
  const oidc = (idToken) => {
    const provider = { 'idp-issuer-url': issuer, 'idp-certificate-authority-data': btoa(ca), 'client-id': 'id' };
    return {
      'auth-provider': {
        name: 'oidc',
        config: { ...provider, 'id-token': idToken, 'refresh-token': 'secret-of-renewal' },
      },
    };
  };
  // A name that only the proxies can reach.
  const hidden = { ...trusted, server: `https://api.invalid:${port}`, 'tls-server-name': 'sandbox' };
  const account = { 'account/token': token('bob'), 'account/ca.crt': ca, 'account/namespace': 'pods-own' };
  const pod = { inPod: true as const, env: { KUBERNETES_SERVICE_HOST: '127.0.0.1', KUBERNETES_SERVICE_PORT: port } };

  return [
    ['~/.kube/config', { files: { '.kube/config': simple(ann, trusted, 'home') }, list: [] }, { namespace: 'home' }],
    [
      '--kubeconfig beats KUBECONFIG',
      { files: { config: two, 'cwd/mine': simple(bob) }, flags: ['--kubeconfig', 'mine'] },
      { user: 'bob' },
    ],
    ['the first current-context wins', { files: { a: file({ current: 'two' }), b: two }, list: ['a', 'b'] }, second],
    [
      'the first of two entries wins whole',
      { files: { a: simple(bob), b: simple(ann, trusted, 'prod') }, list: ['a', 'b'] },
      { user: 'bob' },
    ],
    [
      'missing, empty and repeated files',
      { files: { empty: '', note: '# none\n', two }, list: ['gone', 'empty', '', 'note', 'two', 'two'] },
      {},
    ],
    ['null lists', { files: { a: 'clusters: null\nusers:\ncurrent-context: ""\n', two }, list: ['a', 'two'] }, {}],
    [
      'one file with a name twice',
      { files: { config: { ...two, users: [...two.users, two.users[0]] } } },
      /two users called "ann"/,
    ],
    ['UTF-16', { files: { config: Buffer.from(`\ufeff${JSON.stringify(two)}`, 'utf16le') } }, {}],
    [
      'half-made entries that are not used',
      {
        files: {
          config: {
            ...two,
            clusters: [...two.clusters, { name: 'new', cluster: { server: '' } }],
            contexts: [...two.contexts, { name: 'new', context: { cluster: '', user: '' } }],
          },
        },
      },
      {},
    ],
    [
      'YAML with anchors and a repeated key',
      {
        files: {
          config: `current-context: gone\ncurrent-context: x\nclusters:\n- &c { name: b, cluster: ${JSON.stringify(trusted)} }\n- { <<: *c, name: c }\nusers: [{ name: u, user: { token: ${ann.token} } }]\ncontexts: [{ name: x, context: { cluster: c, user: u, namespace: 2024-01-01 } }]\n`,
        },
      },
      { namespace: '2024-01-01' },
    ],
    [
      "paths are from each entry's own file",
      {
        files: {
          'a/config': file({
            current: 'x',
            clusters: { c: { server, 'certificate-authority': 'ca.crt' } },
            contexts: { x: { cluster: 'c', user: 'u' } },
          }),
          'b/config': file({ users: { u: { 'client-certificate': '../pki/crt', 'client-key': './key' } } }),
          ...{ 'a/ca.crt': ca, 'pki/crt': cert, 'b/key': key },
        },
        list: ['a/config', 'b/config'],
      },
      { user: 'carol' },
    ],

    ['--context', flagged('--context', 'two'), second],
    ['--cluster, --user and -n', flagged('--cluster=relayed', '--user=bob', '-n', 'prod'), second],
    [
      '--server and --token',
      flagged('--server', `https://${relay}`, '--token', bob.token),
      { user: 'bob', via: 'tcp' },
    ],
    ['an unknown context', flagged('--context', 'tow'), /no context called "tow"/],
    [
      'flags alone',
      {
        files: { 'cwd/ca': ca, 'cwd/crt': cert, 'cwd/key': key },
        flags: ['-s', server, '--certificate-authority=ca', '--client-certificate=crt', '--client-key=key'],
      },
      { user: 'carol' },
    ],
    [
      'a context with no user keeps its authority',
      {
        files: { config: file({ current: 'x', clusters: { c: trusted }, contexts: { x: { cluster: 'c' } } }) },
        flags: ['--token', bob.token],
      },
      { user: 'bob' },
    ],

    [
      'a client certificate in place',
      only({ 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) }),
      { user: 'carol' },
    ],
    ['a token file', { files: { config: simple({ tokenFile: 'token' }), token: `${bob.token}\n` } }, { user: 'bob' }],
    [
      'a token file beats a token',
      { files: { config: simple({ ...ann, tokenFile: 'token' }), token: bob.token } },
      { user: 'bob' },
    ],
    ['a token file that is missing', only({ tokenFile: 'token' }), /token file can't be read/],
    ['a token stands in for a missing file', only({ ...bob, tokenFile: 'token' }), { user: 'bob' }],
    ['no credential goes over plain HTTP', only(bob, { server: plain }), { user: 'admin' }],
    ['a wrong token', only({ token: 'wrong' }), /did not accept your credentials/],
    ['an OIDC token that is still valid', only(oidc(token('olga'))), { user: 'olga' }],

    [
      'an OIDC token that has expired',
      only(oidc(`e30.${btoa('{"exp":100}').replaceAll('=', '')}.c2ln`)),
      { user: 'olga' },
    ],

    ['an unknown authority', only(ann, { server }), /failed the TLS check/],
    [
      "the system's authorities",
      { files: { config: simple(ann, { server }), 'cwd/roots': ca }, env: { SSL_CERT_FILE: 'roots' } },
      {},
    ],
    [
      'NODE_TLS_REJECT_UNAUTHORIZED is not for us',
      { ...only(ann, { server }), env: { NODE_TLS_REJECT_UNAUTHORIZED: '0' } },
      /failed the TLS check/,
    ],
    ['an authority that is not a root', only(ann, { server, 'certificate-authority-data': btoa(served) }), {}],
    [
      'an authority that is no certificate',
      only(ann, { server, 'certificate-authority-data': btoa('x') }),
      /not a PEM/,
    ],
    ['a server name that is an address', only(ann, { ...trusted, 'tls-server-name': '10.96.0.1' }), {}],
    [
      'a server name that is a wrong address',
      only(ann, { ...trusted, 'tls-server-name': '10.96.0.2' }),
      /failed the TLS check/,
    ],
    ['a wrong server name', only(ann, { ...trusted, 'tls-server-name': 'other' }), /failed the TLS check.*other/],
    [
      '--tls-server-name',
      { ...only(ann, { ...trusted, 'tls-server-name': 'other' }), flags: ['--tls-server-name=sandbox'] },
      {},
    ],
    [
      '--insecure-skip-tls-verify',
      { ...only(ann, { ...trusted, 'tls-server-name': 'other' }), flags: ['--insecure-skip-tls-verify'] },
      {},
    ],

    [
      'a plugin beside its kubeconfig',
      { files: { config: simple(plugin('', { command: './bin/login' })), 'bin/login': `#!/bin/sh\n${printing(bob)}` } },
      { user: 'bob' },
    ],
    [
      'a plugin that gives a certificate',
      only(plugin(printing({ clientCertificateData: cert, clientKeyData: key }))),
      { user: 'carol' },
    ],
    [
      'a plugin whose token has expired already',
      only(plugin(printing({ ...bob, expirationTimestamp: '2000-01-01T00:00:00Z' }))),
      { user: 'bob' },
    ],
    [
      'a plugin that reads its environment',
      only(
        plugin(
          `case $WHO$KUBERNETES_EXEC_INFO in bob*'"server":"${server}"'*'"audience":"eu"'*) ${printing(bob)};; esac`,
          { env: [{ name: 'WHO', value: 'bob' }], provideClusterInfo: true },
        ),
        { ...trusted, extensions: [{ name: 'client.authentication.k8s.io/exec', extension: { audience: 'eu' } }] },
      ),
      { user: 'bob' },
    ],
    [
      'a plugin that prompts',
      { ...only(plugin(asking, { interactiveMode: 'Always' })), typed: `${bob.token}\n` },
      { user: 'bob' },
    ],
    [
      'a plugin that must prompt, with no terminal',
      only(plugin(printing(bob), { interactiveMode: 'Always' })),
      /needs a terminal/,
    ],
    ['a plugin that fails', only(plugin('echo session expired >&2; exit 3')), /session expired[^]*exited with 3/],
    [
      'a plugin that is not installed',
      only(plugin('', { command: 'no-such-login', installHint: 'Ask for it.' })),
      /was not found[^]*Ask for it/,
    ],
    [
      'a plugin of another version',
      only(plugin(`printf %s '${credential(bob, `${V1}beta1`)}'`)),
      /did not print an ExecCredential/,
    ],
    ['a token beats a plugin', only({ ...bob, ...plugin('exit 1') }), { user: 'bob' }],
    ['--token beats a plugin', { ...only(plugin('exit 1')), flags: ['--token', bob.token] }, { user: 'bob' }],

    [
      'proxy-url',
      only(ann, { ...hidden, 'proxy-url': `http://me:p%40ss@${proxy}` }),
      { via: 'connect api.invalid me:p@ss' },
    ],
    [
      'an HTTPS proxy',
      only(ann, { ...trusted, 'proxy-url': `https://${tlsProxy.replace('127.0.0.1', 'localhost')}` }),
      { via: 'connect 127.0.0.1' },
    ],
    ['a SOCKS proxy', only(ann, { ...hidden, 'proxy-url': `socks5://${socks}` }), { via: 'socks5 api.invalid' }],
    [
      'a SOCKS proxy to an address',
      only(ann, { ...trusted, 'proxy-url': `socks5://${socks}` }),
      { via: 'socks5 127.0.0.1' },
    ],
    [
      'HTTPS_PROXY',
      { ...only(ann, hidden), env: { HTTPS_PROXY: proxy, NO_PROXY: '.other.invalid' } },
      { via: 'connect api.invalid' },
    ],
    ['HTTPS_PROXY leaves loopback alone', { ...only(), env: { https_proxy: `http://${proxy}` } }, {}],

    [
      'impersonation in the kubeconfig',
      only({
        ...root,
        as: 'zoë',
        'as-uid': '7',
        'as-groups': ['a', 'b,c'],
        'as-user-extra': { 'corp.test/Team': ['x', 'y'] },
      }),
      {
        user: 'root',
        as: {
          username: 'zoë',
          uid: '7',
          groups: ['a', 'b,c', 'system:authenticated'],
          extra: { 'corp.test/team': ['x', 'y'] },
        },
      },
    ],
    [
      '--as and --as-group',
      { ...only({ ...root, as: 'zed', 'as-groups': ['old'] }), flags: ['--as=dan', '--as-group=a', '--as-group=b'] },
      { user: 'root', as: { username: 'dan', groups: ['a', 'b', 'system:authenticated'] } },
    ],

    ['in a pod', { ...pod, files: account, list: [] }, { user: 'bob', namespace: 'pods-own' }],
    ['in a pod, with -n', { ...pod, files: account, flags: ['-n', 'prod'] }, { user: 'bob', namespace: 'prod' }],
    [
      'in a pod, with a kubeconfig that has no namespace',
      { ...pod, files: { ...account, config: simple() } },
      { namespace: 'pods-own' },
    ],
  ];
}
