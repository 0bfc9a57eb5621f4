import path from 'node:path';

const SOURCE = path.resolve(import.meta.dirname, '../src');

/** The folders of src/, lowest first. Each may import only from those before it; see docs/development/architecture.md. */
const LAYERS = ['model', 'kube', 'journal', 'apps', 'mover', 'planning', 'engine', 'status', 'output', 'cli'];

/** These do no I/O, so they import only from each other, and types from anywhere below. */
const PURE = ['model', 'mover/spec', 'planning/plan'];
const IO_MODULE = /^node:(fs|net|https?|child_process)/;

const isIn = (file, folder) => file.startsWith(path.join(SOURCE, folder, '/'));
const layerOf = (file) => LAYERS.findIndex((folder) => isIn(file, folder));

export const importDirections = {
  create(context) {
    const layer = layerOf(context.filename);
    const pure = PURE.find((folder) => isIn(context.filename, folder));
    const check = ({ source: node, importKind }) => {
      if (layer < 0 || typeof node?.value !== 'string') return;
      const target = node.value.startsWith('.') && path.resolve(context.filename, '..', node.value);
      if (target && layerOf(target) > layer) {
        context.report({ node, message: `${LAYERS[layer]}/ may not import ${LAYERS[layerOf(target)]}/.` });
      }
      // The mover's agent is imported as text, to be sent to a pod.
      const isCode = target && importKind !== 'type' && !node.value.includes('?') && layerOf(target) >= 0;
      if (pure && (IO_MODULE.test(node.value) || (isCode && !PURE.some((folder) => isIn(target, folder))))) {
        context.report({ node, message: `${pure}/ does no I/O, and imports nothing that does.` });
      }
    };
    return { ImportDeclaration: check, ImportExpression: check, ExportNamedDeclaration: check };
  },
};
