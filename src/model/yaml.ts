import { boolYaml11Tag, CORE_SCHEMA, intCoreTag, intYaml11Tag, mergeTag, type Schema } from 'js-yaml';

/** Options for the YAML parser. With `json`, a repeated key is no error, and its last value counts. */
export interface YamlDialect {
  schema: Schema;
  json?: boolean;
}

export const PLAIN_YAML: YamlDialect = { schema: CORE_SCHEMA.withTags(mergeTag) };

/** `defaultMode: 0644` is octal, as in YAML 1.1. But `12:30` is text, which in YAML 1.1 it is not. */
const intTag: typeof intCoreTag = {
  ...intCoreTag,
  resolve: (source, ...rest) => (/^[-+]?0[0-7]+$/.test(source) ? intYaml11Tag : intCoreTag).resolve(source, ...rest),
};

/** YAML as kubectl and Helm read it. Many charts repeat a label, and `yes` and `off` are booleans. */
export const KUBECTL_YAML: YamlDialect = { schema: CORE_SCHEMA.withTags(mergeTag, boolYaml11Tag, intTag), json: true };
