import { CLAIMS } from '../../../kube/kinds.ts';
import { refOf } from '../../../kube/read.ts';
import { NUDGE } from '../../../model/marks.ts';
import type { KubeObject } from '../../../model/objects.ts';
import type { Run } from '../../context/run.ts';

/**
 * The only annotation whose change makes the resizer act. On the PVC of an in-tree volume, its value is the driver's
 * name.
 */
const RESIZER = 'volume.kubernetes.io/storage-resizer';
const SUFFIX = `+${NUDGE}`;

type AnnotationPatch = { metadata: { annotations: Record<string, string | null> } };

const withResizer = (value: string | null): AnnotationPatch => ({ metadata: { annotations: { [RESIZER]: value } } });

/** The patch that puts the annotation back as it was, if it still has our suffix. */
export function withoutWakeMark({ metadata }: KubeObject): AnnotationPatch | undefined {
  const value = metadata.annotations?.[RESIZER];
  return value?.endsWith(SUFFIX) ? withResizer(value.slice(0, -SUFFIX.length) || null) : undefined;
}

/**
 * Ends the resizer's back-off, which lasts up to five minutes. Stopping the pod or detaching the disk doesn't end it.
 */
export async function wakeResizer(run: Run, claim: string): Promise<void> {
  await run.update(CLAIMS, refOf(run, claim), (found) =>
    withoutWakeMark(found) ? undefined : withResizer((found.metadata.annotations?.[RESIZER] ?? '') + SUFFIX),
  );
  await run.update(CLAIMS, refOf(run, claim), withoutWakeMark);
}
