import { dump } from 'js-yaml';
import { runnerName, type Assignment } from '../engine/detached/assignment.ts';
import type { Manifest } from '../engine/detached/manifests.ts';
import type { RunnerHome, RunnerWish } from '../engine/detached/plan-runner.ts';
import type { Cluster } from '../kube/cluster.ts';
import { pluginCommand } from '../model/command-line.ts';
import { formatDuration } from '../model/duration.ts';
import type { Finding } from '../model/finding.ts';
import type { Settings } from '../model/goal.ts';
import type { RunResult } from '../model/outcome.ts';
import { proposalLines } from '../output/format/proposal.ts';
import { clean } from '../output/format/text.ts';
import type { Input } from './command.ts';
import { conflict, imageIn, matching } from './read-settings.ts';

const LONG_RUN_SECONDS = 30 * 60;
const PLAN_WIDTH = 100;
const LOCAL_COMMANDS = ['gate', 'switchover', 'leader-command'];

/** Undefined for a run in this process. */
export function readRunnerWish(input: Input): Omit<RunnerWish, 'again'> | undefined {
  const printsManifests = input.text('output') === 'manifests';
  if (printsManifests && !(input.has('detach') && input.has('dry-run')))
    throw conflict('-o manifests needs --detach and --dry-run.');
  if (!input.has('detach')) {
    if (input.has('start-at')) throw conflict('--start-at needs --detach.');
    return undefined;
  }
  const local = LOCAL_COMMANDS.find(input.has);
  if (local) {
    throw conflict(
      `--${local} runs a command on this machine, so it can't be combined with --detach.`,
      "Use a profile, whose commands run in the database's own pods: --app NAME or --app-file FILE.",
    );
  }
  return { ...readRunnerHome(input), madeBy: printsManifests ? 'reviewer' : 'user' };
}

/** For the Job of --detach, or else for the watchdog. */
export function readRunnerHome(input: Input): RunnerHome {
  const [image, namespace] = [input.text('runner-image'), input.text('runner-namespace')];
  return {
    image: image && imageIn('runner-image', image),
    namespace:
      namespace && matching('runner-namespace', namespace, '[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?', "a namespace's name"),
  };
}

export function longRunFindings(
  { sets }: RunResult,
  { gate, switchover, leaderCommand }: Partial<Settings>,
): Finding[] {
  const seconds = sets.reduce((sum, { forecast }) => sum + (forecast?.seconds ?? 0), 0);
  if (seconds < LONG_RUN_SECONDS || (gate ?? switchover ?? leaderCommand) !== undefined) return [];
  const message = `This may take ${formatDuration(seconds)}. If this machine drops out, the run stops until someone resumes it.`;
  return [{ id: 'long-run', severity: 'info', message, fix: 'To have the cluster run it, add --detach.' }];
}

/** It begins with the plan, as comments, since the orders themselves are compressed. */
export function manifestsText(
  proposal: RunResult,
  { again, connectionFlags }: Assignment,
  manifests: Manifest[],
): string {
  const plan = proposalLines(proposal, { connectionFlags, width: PLAN_WIDTH, now: Date.now() });
  const header = [
    ...plan.map((line) => `# ${clean(line)}`.trimEnd()),
    '#',
    '# The runner changes no replica that this plan leaves out. It was made by:',
    `# ${clean(again)}`,
    '# Apply it once, with `kubectl create -f` or `kubectl apply --server-side -f`. At its end it removes itself.',
  ];
  const documents = manifests.map(({ object }) => dump(JSON.parse(JSON.stringify(object)), { lineWidth: -1 }));
  return `${header.join('\n')}\n${documents.join('---\n')}`;
}

/** The result of a command whose work a runner has taken over. */
export function asDetached(
  result: RunResult,
  { actor, namespace, proposals }: Assignment,
  { connectionFlags }: Cluster,
): RunResult {
  const sets = result.sets.map((set) => {
    if (!proposals.includes(set)) return set;
    const address = { namespace: set.namespace, connectionFlags };
    const next = [
      { why: 'To follow it', command: pluginCommand(address, 'status', set.name, '--watch') },
      { why: 'To end it safely', command: pluginCommand(address, 'stop', set.name) },
    ];
    return { ...set, outcome: 'detached' as const, next: set === proposals[0] ? next : [] };
  });
  return { ...result, outcome: 'detached', sets, runner: { id: actor.id, namespace, job: runnerName(actor.id) } };
}
