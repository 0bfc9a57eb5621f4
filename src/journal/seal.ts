import { createHmac } from 'node:crypto';
import { SEAL } from '../model/marks.ts';
import type { ConfigMap, Labels } from '../model/objects.ts';
import { JOURNAL_KEY, PACKED_KEY } from './names.ts';

// Anyone with access to the namespace can edit a journal. A person who resumes reviews the plan first. A runner can't,
// so it signs the journal, and acts only on one with its own signature.

export function sealOn({ metadata, data, binaryData }: ConfigMap, key: string): Labels {
  const content = JSON.stringify([metadata.namespace, metadata.name, data?.[JOURNAL_KEY], binaryData?.[PACKED_KEY]]);
  return { [SEAL]: createHmac('sha256', key).update(content).digest('hex') };
}

export const isSealed = (configMap: ConfigMap, key: string): boolean =>
  configMap.metadata.annotations?.[SEAL] === sealOn(configMap, key)[SEAL];
