import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { text } from 'node:stream/consumers';
import { isatty } from 'node:tty';
import { bufferFromFileOrString } from '@kubernetes/client-node/dist/config.js';
import { exportCluster } from '@kubernetes/client-node/dist/config_types.js';
import {
  checkExecCredentialPluginPolicy,
  ExecCredentialPluginDeniedError,
  type ExecCredentialPluginPolicy,
} from '@kubernetes/client-node/dist/exec_credential_policy.js';
import { loadAll, YAMLException } from 'js-yaml';
import { messageOf, Problem } from '../model/problem.ts';
import type { Connection } from './connection.ts';
import { defaultKubeconfigPath, type ClusterEntry } from './kubeconfig.ts';

interface ExecEntry {
  apiVersion?: string;
  command?: string;
  args?: string[];
  env?: { name: string; value: string }[];
  installHint?: string;
  provideClusterInfo?: boolean;
  interactiveMode?: 'Never' | 'IfAvailable' | 'Always';
}

export interface ExecStatus {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

export interface LoginOptions {
  /** With `never`, a plugin gets neither our stdin nor our stderr. */
  prompts?: 'never';
  signal: AbortSignal;
}

const VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];

/** Runs a credential plugin as kubectl does. Its output is never quoted: it holds the credential. */
export async function runExecPlugin(
  { apiVersion = '', command, ...exec }: ExecEntry,
  connection: Connection,
  { prompts, signal }: LoginOptions,
): Promise<ExecStatus> {
  const failure = (why: string, fix?: string): Problem =>
    new Problem('failed', `The credential plugin ${command ?? 'in the kubeconfig'} ${why}.`, {
      id: 'credentials',
      fix,
    });
  if (!command) throw failure('has no command');
  if (!VERSIONS.includes(apiVersion)) throw failure(`has the apiVersion "${apiVersion}"`, `Use ${VERSIONS[0]}.`);
  const { cluster, env } = connection;
  const program = allowedPlugin(command, connection);
  const interactive = prompts !== 'never' && exec.interactiveMode !== 'Never' && isatty(0);
  if (exec.interactiveMode === 'Always' && !interactive) throw failure('needs a terminal, and there is none');

  let output: string;
  let exit: unknown[];
  try {
    const spec = { interactive, cluster: exec.provideClusterInfo ? clusterInfo(cluster) : undefined };
    const child = spawn(program, (exec.args ?? []).map(String), {
      env: {
        ...env,
        ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
        KUBERNETES_EXEC_INFO: JSON.stringify({ kind: 'ExecCredential', apiVersion, spec }),
      },
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', prompts === 'never' ? 'ignore' : 'inherit'],
      signal,
    });
    [output, exit] = await Promise.all([text(child.stdout), once(child, 'exit')]);
  } catch (error) {
    const { code, syscall } = error as NodeJS.ErrnoException;
    if (code !== 'ENOENT' || !syscall?.startsWith('spawn')) throw failure(`could not be run: ${messageOf(error)}`);
    throw failure('was not found', exec.installHint?.trim() || 'Install it, or correct the kubeconfig.');
  }
  const [code, killedBy] = exit;
  if (code !== 0) throw failure(code === null ? `was ended by ${killedBy}` : `exited with ${code}`, 'Log in again.');

  const answer = parseAnswer(output);
  if (answer?.apiVersion !== apiVersion) throw failure(`did not print an ExecCredential of ${apiVersion}`);
  const { status = {} } = answer;
  if (status?.token || (status?.clientCertificateData && status.clientKeyData)) return status;
  throw failure('gave neither a token nor a certificate with its key');
}

function parseAnswer(output: string): { apiVersion?: string; status?: ExecStatus | null } | undefined {
  try {
    return JSON.parse(output);
  } catch {
    return undefined;
  }
}

function clusterInfo(cluster: ClusterEntry): object {
  const { caFile, caData, disableCompression, extensions } = cluster;
  return {
    ...exportCluster({ ...cluster, caFile: undefined }).cluster,
    'certificate-authority-data': bufferFromFileOrString(caFile, caData)?.toString('base64'),
    'disable-compression': disableCompression,
    config: extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension ?? null,
  };
}

type Preference = ExecCredentialPluginPolicy & { apiVersion?: unknown; kind?: unknown };

/** The kuberc versions that can have a credential plugin policy. `v1alpha1` can't. */
const WITH_POLICY = /^kubectl\.config\.k8s\.io\/v1(beta1)?$/;

function kubercFile({ kuberc, env }: Connection): string | undefined {
  if (env.KUBECTL_KUBERC?.toLowerCase() === 'false') return undefined;
  if (kuberc) return kuberc;
  if (env.KUBERC) return env.KUBERC === 'off' ? undefined : env.KUBERC;
  const usual = path.join(path.dirname(defaultKubeconfigPath(env)), 'kuberc');
  return existsSync(usual) ? usual : undefined;
}

/** client-node's own reader refuses two kinds of file that kubectl takes: `v1alpha1`, and several documents. */
function policyIn(file: string): Preference | undefined {
  const documents = loadAll(readFileSync(file, 'utf8'), { json: true }) as (Preference | null)[];
  const chosen = documents.find((each) => each?.kind === 'Preference' && WITH_POLICY.test(String(each.apiVersion)));
  if (chosen || !documents.some((each) => each?.credentialPluginPolicy)) return chosen ?? undefined;
  throw new Error('its policy is not in a Preference of kubectl.config.k8s.io/v1beta1');
}

/**
 * The program to run for a credential plugin, if the user's kuberc allows it. An unreadable policy allows no plugin.
 */
function allowedPlugin(command: string, connection: Connection): string {
  const file = kubercFile(connection);
  try {
    return file ? checkExecCredentialPluginPolicy(policyIn(file), command, connection.env) : command;
  } catch (error) {
    if (error instanceof ExecCredentialPluginDeniedError) {
      const why = error.message.replace(/^.*not allowed: /s, '');
      throw new Problem('failed', `The credential plugin ${command} is not allowed by ${file}: ${why}.`, {
        id: 'credentials',
        fix: 'If you trust it, list it in credentialPluginAllowlist there, with credentialPluginPolicy: Allowlist.',
      });
    }
    const why = error instanceof YAMLException ? 'it is not valid YAML' : messageOf(error);
    throw new Problem('failed', `The credential plugin ${command} was not run, since ${file} can't be used: ${why}.`, {
      id: 'credentials',
      fix: 'Correct that file: it says which plugins may run.',
    });
  }
}
