import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import {
  checkExecCredentialPluginPolicy,
  ExecCredentialPluginDeniedError,
  type ExecCredentialPluginPolicy,
} from '@kubernetes/client-node/dist/exec_credential_policy.js';
import { loadAll, YAMLException } from 'js-yaml';
import { messageOf, Problem } from '../model/problem.ts';
import type { Connection } from './connection.ts';
import { defaultKubeconfigPath } from './kubeconfig.ts';

type Preference = ExecCredentialPluginPolicy & { apiVersion?: unknown; kind?: unknown };

/** `v1alpha1` has no policy. */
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

/** What to run for a credential plugin that the user's kuberc allows. A policy that can't be read allows none. */
export function allowedPlugin(command: string, connection: Connection): string {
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
