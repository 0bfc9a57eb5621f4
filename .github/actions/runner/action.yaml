name: Prepare the runner
description: Gives it Node, and lets the sandbox fetch its programs and make user namespaces

runs:
  using: composite
  steps:
    - uses: actions/setup-node@v4
      with:
        node-version: 24
        cache: npm
    - shell: bash
      run: |
        echo "$CONDA/condabin" >> "$GITHUB_PATH"
        sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
