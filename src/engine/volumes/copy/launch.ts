import { NAMESPACES, NETWORK_POLICIES, PODS, SECRETS } from '../../../kube/kinds.ts';
import { requireSet, unlessForbidden } from '../../../kube/read.ts';
import type { Pod } from '../../../model/objects.ts';
import type { ReplicaPlan } from '../../../model/plan.ts';
import { failedCheck, Problem } from '../../../model/problem.ts';
import { wouldBeRelabelled } from '../../../model/selinux.ts';
import { keysSecret, moverPolicy } from '../../../mover/spec/connection.ts';
import { preemptionFindings } from '../../../mover/spec/copies.ts';
import { mayRelabel, moverPod, readsOthersData, type MoverPart, type MoverSpec } from '../../../mover/spec/pod.ts';
import { admittedSpec } from '../../../planning/preflight/mover-admission.ts';
import type { Run } from '../../context/run.ts';
import type { CopyEndpoints } from '../staging/endpoints.ts';
import { requireNode, type Route } from '../staging/route.ts';
import { createTemporary, operationOf } from '../staging/temporaries.ts';
import { readMoverConstraints } from './lookups.ts';

export async function specFor(
  run: Run,
  replica: ReplicaPlan,
  { volume, claim }: CopyEndpoints,
  route: Route,
  madeFor: string,
): Promise<MoverSpec> {
  const application = route.pod?.spec ?? (await requireSet(run)).spec.template.spec ?? { containers: [] };
  const [terms, namespace, node] = await Promise.all([
    readMoverConstraints(run),
    unlessForbidden(run.cluster.get(NAMESPACES, { name: run.namespace })),
    requireNode(run, route.target),
  ]);
  const { settings } = run;
  const spec = {
    operation: operationOf(run),
    replica: replica.name,
    volume,
    claim,
    settings,
    application,
    terms,
    madeFor,
  };
  return admittedSpec(run.cluster, spec, { namespace, node });
}

async function ensureAccess(run: Run, claim: string): Promise<void> {
  const policy = moverPolicy(operationOf(run), run.namespace);
  if (!(await unlessForbidden(run.cluster.get(NETWORK_POLICIES, policy.metadata)))) {
    await createTemporary(run, NETWORK_POLICIES, policy);
  }
  // An existing Secret is kept and never read, so the copy needs no permission to read Secrets.
  await createTemporary(run, SECRETS, keysSecret(operationOf(run), run.namespace, claim));
}

/**
 * The plan avoids SELinux relabelling with a cold copy, but the replica may have started or moved since it was made.
 */
function requireNoRelabelling(spec: MoverSpec, part: MoverPart): void {
  const { application, volume } = spec;
  if (!mayRelabel(spec, part) || !wouldBeRelabelled(application, volume.template, part.node)) return;
  const message = `${part.node.metadata.name} enforces SELinux, so a mover pod would relabel the files of ${volume.claim} while its replica uses them.`;
  throw new Problem('failed', message, {
    id: 'mover-relabels',
    fix: 'Give the application a seLinuxOptions.level, or add --cold.',
  });
}

/** GKE Autopilot adds a term to a pod that asks not to be evicted, and the pod may then be scheduled on any node that matches. */
const hasOtherNodeTerms = ({ spec }: Pod): boolean =>
  (spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms.length ?? 0) > 1;

export async function launchMover(run: Run, spec: MoverSpec, part: MoverPart): Promise<Pod | undefined> {
  requireNoRelabelling(spec, part);
  if (part.role === 'receiver') await ensureAccess(run, spec.volume.claim);
  const admitted = await createTemporary(run, PODS, moverPod(spec, part), { dryRun: true });
  if (!admitted) return undefined;
  const [refusal] = preemptionFindings(admitted, [spec.application]);
  if (refusal) throw failedCheck(refusal, refusal.message);
  const getsFsGroup = readsOthersData(part) && admitted.spec.securityContext?.fsGroup !== undefined;
  return createTemporary(run, PODS, moverPod({ ...spec, getsFsGroup, isEvictable: hasOtherNodeTerms(admitted) }, part));
}
