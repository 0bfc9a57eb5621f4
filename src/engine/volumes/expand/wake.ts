import { CLAIMS } from '../../../kube/kinds.ts';
import { refOf } from '../../../kube/read.ts';
import { NUDGE } from '../../../model/marks.ts';
import type { KubeObject } from '../../../model/objects.ts';
import type { Run } from '../../context/run.ts';

/** The only annotation whose change the resizer heeds. On a claim of an in-tree volume it names the driver. */
const RESIZER = 'volume.kubernetes.io/storage-resizer';
const SUFFIX = `+${NUDGE}`;

type AnnotationPatch = { metadata: { annotations: Record<string, string | null> } };

const withResizer = (value: string | null): AnnotationPatch => ({ metadata: { annotations: { [RESIZER]: value } } });

/** The patch that puts the annotation back as it was, if it still has our suffix. */
export function withoutWakeMark({ metadata }: KubeObject): AnnotationPatch | undefined {
  const value = metadata.annotations?.[RESIZER];
  return value?.endsWith(SUFFIX) ? withResizer(value.slice(0, -SUFFIX.length) || null) : undefined;
}

/** Ends the resizer's back-off, which lasts up to five minutes, and which neither a stopped pod nor a detach ends. */
export async function wakeResizer(run: Run, claim: string): Promise<void> {
  await run.update(CLAIMS, refOf(run, claim), (found) =>
    withoutWakeMark(found) ? undefined : withResizer((found.metadata.annotations?.[RESIZER] ?? '') + SUFFIX),
  );
  await run.update(CLAIMS, refOf(run, claim), withoutWakeMark);
}
