import { isApiError, type Cluster } from '../../kube/cluster.ts';
import { PODS } from '../../kube/kinds.ts';
import type { Namespace, Node } from '../../model/objects.ts';
import { applicationIdentity, enforcedLevel, ROOT } from '../../mover/spec/identity.ts';
import { moverPod, type MoverSpec } from '../../mover/spec/pod.ts';

async function isAdmitted(cluster: Cluster, spec: MoverSpec, node: Node): Promise<boolean> {
  try {
    await cluster.create(PODS, moverPod(spec, { role: 'receiver', node }), { dryRun: true });
    return true;
  } catch (error) {
    if (!isApiError(error, 400, 403, 409, 422)) throw error;
    // These two come after every policy has passed it.
    return error.code === 409 || /exceeded quota/.test(error.message);
  }
}

/**
 * The least confined movers that admission lets in, or else the most. Only root can keep every owner, and a policy can
 * forbid root or ask for limits without any sign on the namespace.
 */
export async function admittedSpec(
  cluster: Cluster,
  spec: Omit<MoverSpec, 'identity'>,
  { namespace, node }: { namespace?: Namespace; node: Node },
): Promise<MoverSpec> {
  const own = applicationIdentity(spec.application, spec.volume.template);
  const identities = !own ? [ROOT] : enforcedLevel(namespace) === 'restricted' ? [own] : [ROOT, own];
  const variants = identities.flatMap((identity) =>
    [false, true].map((needsLimits) => ({ ...spec, identity, terms: { ...spec.terms, needsLimits } })),
  );
  for (const variant of variants.slice(0, -1)) if (await isAdmitted(cluster, variant, node)) return variant;
  return variants.at(-1) as MoverSpec;
}
