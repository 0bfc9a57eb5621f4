name: Sweep, mutants, explorer and databases

on:
  schedule:
    - cron: '17 3 * * 1'
  workflow_dispatch:

permissions:
  contents: read

jobs:
  scenarios:
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    outputs:
      names: ${{ steps.list.outputs.names }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/runner
      - run: npm ci
      - id: list
        shell: bash
        run: npm run -s test:sweep -- --list | jq -Rnr '"names=\([inputs] | tojson)"' >> "$GITHUB_OUTPUT"

  sweep:
    needs: scenarios
    strategy:
      fail-fast: false
      matrix:
        scenario: ${{ fromJSON(needs.scenarios.outputs.names) }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/runner
      - run: npm ci
      - run: npm run test:sweep -- "$SCENARIO"
        env:
          SCENARIO: ${{ matrix.scenario }}

  mutants:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/runner
      - run: npm ci
      - run: npm run test:mutants

  explorer:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/runner
      - run: npm ci
      - run: npm run test:full -- test/e2e/explorer.test.ts
        env:
          STS_EXPLORER_SEED: ${{ github.run_id }}
          STS_EXPLORER_WALKS: 100

  databases:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/runner
      - run: npm ci
      - run: npm run test:databases
