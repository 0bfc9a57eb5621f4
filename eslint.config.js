import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import typescript from 'typescript-eslint';
import { importDirections } from './scripts/import-directions.js';

export default defineConfig(
  { ignores: ['dist', '.sandbox'] },
  js.configs.recommended,
  typescript.configs.recommended,
  {
    rules: {
      'no-undef': 'off',
      '@typescript-eslint/no-unused-vars': [
        'error',
        { ignoreRestSiblings: true, argsIgnorePattern: '^_', ignoreUsingDeclarations: true },
      ],
    },
  },
  {
    files: ['{src,scripts}/**/*.{ts,tsx}'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': ['error', { considerDefaultExhaustiveForUnions: true }],
    },
  },
  { files: ['**/*.cjs'], rules: { '@typescript-eslint/no-require-imports': 'off' } },
  {
    files: ['src/**'],
    plugins: { layout: { rules: { importDirections } } },
    rules: { 'layout/importDirections': 'error' },
  },
  {
    files: ['src/**'],
    ignores: ['src/engine/replica/driver.ts', 'src/engine/operation/with-run.ts'],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        {
          patterns: [
            {
              group: ['**/read-cache.ts'],
              allowTypeImports: true,
              message: 'Only the driver controls the read cache. A step can call run.needFreshReads().',
            },
          ],
        },
      ],
    },
  },
);
