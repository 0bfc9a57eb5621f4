import { isApiError } from '../../cluster/cluster.ts';
import { NAMESPACES, NETWORK_POLICIES, PODS, QUOTAS, SECRETS } from '../../cluster/kinds.ts';
import { requireSet, unlessForbidden } from '../../inventory/read.ts';
import type { Pod } from '../../model/objects.ts';
import { isHeld } from '../../model/pods.ts';
import { Problem } from '../../model/problem.ts';
import { wouldBeRelabelled } from '../../model/selinux.ts';
import { keysSecret, moverPolicy } from '../../mover/connection.ts';
import { applicationIdentity, enforcedLevel, ROOT, type Identity } from '../../mover/identity.ts';
import { moverPod, readsOthersData, type MoverPart, type MoverSpec } from '../../mover/pod.ts';
import type { ReplicaPlan } from '../../plan/plan.ts';
import type { Run } from '../../run/run.ts';
import type { Ends } from './ends.ts';
import { createTemporary, operationOf } from './lookups.ts';
import { requireNode, type Route } from './route.ts';

/** Root where the cluster allows it, since only root can keep every owner. */
async function chooseIdentity(run: Run, spec: MoverSpec, route: Route): Promise<Identity> {
  const own = applicationIdentity(spec.application, spec.volume.template);
  if (!own) return ROOT;
  const namespace = await unlessForbidden(run.cluster.get(NAMESPACES, { name: run.namespace }));
  if (enforcedLevel(namespace) === 'restricted') return own;
  // A cluster-wide default or another admission policy can forbid root without any label.
  const asRoot = moverPod(spec, { role: 'receiver', node: await requireNode(run, route.target) });
  try {
    await run.cluster.create(PODS, asRoot, { dryRun: true });
  } catch (error) {
    if (!isApiError(error, 400, 403, 409, 422)) throw error;
    if (error.code !== 409 && !/quota/i.test(error.message)) return own;
  }
  return ROOT;
}

export async function specFor(
  run: Run,
  replica: ReplicaPlan,
  { volume, claim }: Ends,
  route: Route,
  madeFor: string,
): Promise<MoverSpec> {
  const application = route.pod?.spec ?? (await requireSet(run)).spec.template.spec ?? { containers: [] };
  const quotas = (await unlessForbidden(run.cluster.list(QUOTAS, { namespace: run.namespace }))) ?? [];
  const operation = operationOf(run);
  const { settings } = run;
  const spec = {
    operation,
    replica: replica.name,
    volume,
    claim,
    settings,
    application,
    identity: ROOT,
    quotas,
    madeFor,
  };
  return { ...spec, identity: await chooseIdentity(run, spec, route) };
}

async function ensureAccess(run: Run, claim: string): Promise<void> {
  const policy = moverPolicy(operationOf(run), run.namespace);
  if (!(await unlessForbidden(run.cluster.get(NETWORK_POLICIES, policy.metadata)))) {
    await createTemporary(run, NETWORK_POLICIES, policy);
  }
  // Keys that exist are kept, and never read: the copy needs no right to read Secrets.
  await createTemporary(run, SECRETS, keysSecret(operationOf(run), run.namespace, claim));
}

/** The plan makes such a copy cold, but the replica may have started or moved since. */
function requireNoRelabelling({ application, volume }: MoverSpec, part: MoverPart): void {
  if (part.role !== 'source' || !part.owner || isHeld(part.owner)) return;
  if (!wouldBeRelabelled(application, volume.template, part.node)) return;
  const message = `${part.node.metadata.name} enforces SELinux, so a mover would relabel ${volume.claim} under its replica.`;
  throw new Problem('failed', message, {
    id: 'mover-relabels',
    fix: 'Give the application a seLinuxOptions.level, or roll back and give the command again for a cold copy.',
  });
}

export async function launch(run: Run, spec: MoverSpec, part: MoverPart): Promise<Pod | undefined> {
  requireNoRelabelling(spec, part);
  if (part.role === 'receiver') await ensureAccess(run, spec.volume.claim);
  if (!readsOthersData(part)) return createTemporary(run, PODS, moverPod(spec, part));
  const admitted = await createTemporary(run, PODS, moverPod(spec, part), { dryRun: true });
  const getsFsGroup = admitted?.spec.securityContext?.fsGroup !== undefined;
  return admitted && createTemporary(run, PODS, moverPod({ ...spec, getsFsGroup }, part));
}
