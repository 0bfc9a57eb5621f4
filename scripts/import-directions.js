import path from 'node:path';

const SOURCE = path.resolve(import.meta.dirname, '../src');

const planning = ['model', 'plan/placement', 'plan', 'plan/owners', 'mover'];
const reading = [...planning, 'cluster', 'journal', 'application', 'inventory'];
const running = [...reading, 'plan/checks', 'run'];
const operating = [...running, 'preflight', 'temporary', 'volumes', 'replica', 'operation'];

/** What each folder of src/ may import. Data flows one way; see docs/architecture.md. */
const MAY_IMPORT = {
  model: [],
  'plan/placement': ['model'],
  plan: ['model', 'plan/placement'],
  'plan/owners': ['model', 'plan'],
  mover: ['model', 'plan/placement', 'plan', 'mover/blocks'],
  'mover/blocks': ['model'],
  'plan/checks': planning,
  cluster: ['model'],
  journal: ['model', 'plan', 'cluster'],
  application: ['model', 'cluster', 'journal'],
  inventory: reading,
  run: reading,
  preflight: running,
  temporary: running,
  volumes: running,
  replica: [...running, 'preflight', 'temporary', 'volumes'],
  operation: operating,
  fleet: operating,
  runners: [...operating, 'fleet', 'view'],
  status: reading,
  view: ['model', 'plan', 'inventory', 'status'],
  ui: ['model', 'plan', 'status', 'view'],
};
const PURE = [...planning, 'plan/checks', 'view'];
const FOLDERS = [...Object.keys(MAY_IMPORT), 'cli'].sort((a, b) => b.length - a.length);

const folderOf = (file) => FOLDERS.find((folder) => file.startsWith(path.join(SOURCE, folder, '/')));

export const importDirections = {
  create(context) {
    const folder = folderOf(context.filename);
    const check = ({ source: node }) => {
      if (!MAY_IMPORT[folder] || typeof node?.value !== 'string') return;
      const other = node.value.startsWith('.') && folderOf(path.resolve(context.filename, '..', node.value));
      if (other && other !== folder && !MAY_IMPORT[folder].includes(other)) {
        context.report({ node, message: `${folder}/ may not import ${other}/.` });
      }
      if (PURE.includes(folder) && /^node:(fs|net|https?|child_process)/.test(node.value)) {
        context.report({ node, message: `${folder}/ does no I/O.` });
      }
    };
    return { ImportDeclaration: check, ImportExpression: check, ExportNamedDeclaration: check };
  },
};
