import { generateKeyPairSync, randomBytes } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { ensureTool, execute } from './tools.ts';

export interface KeyPair {
  certFile: string;
  keyFile: string;
  cert: string;
  key: string;
}

export function writePrivateKey(file: string): string {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const key = privateKey.export({ type: 'sec1', format: 'pem' }).toString();
  fs.writeFileSync(file, key, { mode: 0o600 });
  return key;
}

/** A certificate for a client or a loopback server, signed by `authority`. With none, it is an authority itself. */
export async function issueCertificate(
  folder: string,
  subject: string,
  authority?: Pick<KeyPair, 'certFile' | 'keyFile'>,
): Promise<KeyPair> {
  const base = path.join(folder, authority ? randomBytes(6).toString('hex') : 'ca');
  const [certFile, keyFile, config] = [`${base}.crt`, `${base}.key`, `${base}.cnf`];
  const key = writePrivateKey(keyFile);
  const extensions = authority
    ? ['extendedKeyUsage=serverAuth,clientAuth', 'subjectAltName=IP:127.0.0.1,IP:10.96.0.1,DNS:localhost,DNS:sandbox']
    : ['basicConstraints=critical,CA:TRUE', 'keyUsage=keyCertSign'];
  fs.writeFileSync(config, ['[req]', 'distinguished_name=name', '[name]', '[use]', ...extensions, ''].join('\n'));
  await execute(await ensureTool('openssl'), [
    ...['req', '-new', '-x509', '-days', '365', '-config', config, '-extensions', 'use'],
    ...['-subj', subject, '-key', keyFile, '-out', certFile],
    ...(authority ? ['-CA', authority.certFile, '-CAkey', authority.keyFile] : []),
  ]);
  return { certFile, keyFile, key, cert: fs.readFileSync(certFile, 'utf8') };
}
