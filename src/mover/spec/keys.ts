import { generateKeyPairSync } from 'node:crypto';

const CURVE = 'nistp256';
const KEY_TYPE = `ecdsa-sha2-${CURVE}`;
/** The length of an uncompressed curve point, which is the last part of the public key's DER encoding. */
const POINT_BYTES = 65;

function wireString(value: Buffer | string): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(value.length);
  return Buffer.concat([length, Buffer.from(value)]);
}

/** ECDSA, because OpenSSH reads its private keys as plain PEM. */
function keyPair(name: string): Record<string, string> {
  const { publicKey, privateKey } = generateKeyPairSync('ec', {
    namedCurve: 'prime256v1',
    publicKeyEncoding: { type: 'spki', format: 'der' },
    privateKeyEncoding: { type: 'sec1', format: 'pem' },
  });
  const blob = Buffer.concat([KEY_TYPE, CURVE, publicKey.subarray(-POINT_BYTES)].map(wireString));
  return { [name]: privateKey, [`${name}.pub`]: `${KEY_TYPE} ${blob.toString('base64')}\n` };
}

/** New keys for one source and its receiver, by file name. */
export const makeKeys = (): Record<string, string> => ({ ...keyPair('host-key'), ...keyPair('client-key') });

/** Each end gets its own private key and the other's public one. */
export const KEY_FILES = { client: ['client-key', 'host-key.pub'], server: ['host-key', 'client-key.pub'] };
