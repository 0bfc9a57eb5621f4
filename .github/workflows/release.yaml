name: Release

on:
  push:
    tags: ['v*']

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      digest: ${{ steps.resolve.outputs.digest }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - id: resolve
        name: Resolve the mover image's tag to a digest
        run: |
          tag=$(node --input-type=module --eval "console.log((await import('./src/model/mover-image.ts')).MOVER_IMAGE_TAG)")
          digest=$(docker buildx imagetools inspect --format '{{json .Manifest}}' "$tag" | jq -er .digest)
          echo "digest=$digest" >>"$GITHUB_OUTPUT"

  # Nothing is published until the agent has copied a tree in that image.
  copy:
    needs: image
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    env:
      STS_BUILD_IMAGE_DIGEST: ${{ needs.image.outputs.digest }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: npm ci
      - run: sudo apt-get install --yes acl attr rsync
      - run: sudo --preserve-env=STS_BUILD_IMAGE_DIGEST node_modules/.bin/node scripts/release/copy-in-image.ts

  build:
    needs: image
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    env:
      STS_BUILD_IMAGE_DIGEST: ${{ needs.image.outputs.digest }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - name: Check that the tag is the version in package.json
        run: test "$GITHUB_REF_NAME" = "v$(node -p 'require("./package.json").version')"
      - run: npm ci
      - name: Build the archives
        run: |
          home="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          PATH="$PATH:$CONDA/condabin" npm run release -- --homepage "$home" --url "$home/releases/download/$GITHUB_REF_NAME"
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist/release
          if-no-files-found: error

  # Nothing is published until every binary has started on its own platform.
  start:
    needs: build
    strategy:
      matrix:
        include:
          - { platform: linux_amd64, runner: ubuntu-24.04 }
          - { platform: linux_arm64, runner: ubuntu-24.04-arm }
          - { platform: darwin_amd64, runner: macos-15-intel }
          - { platform: darwin_arm64, runner: macos-15 }
          - { platform: windows_amd64, runner: windows-2025 }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - shell: bash
        env:
          PLATFORM: ${{ matrix.platform }}
        run: |
          case $PLATFORM in
            windows_*) unzip -q ./*_"$PLATFORM".zip ;;
            *) tar -xzf ./*_"$PLATFORM".tar.gz ;;
          esac
          ./kubectl-sts_storage --version | grep -F "${GITHUB_REF_NAME#v}"

  publish:
    needs: [test, start, copy]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
