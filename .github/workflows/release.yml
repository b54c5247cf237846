name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      matrix:
        # Debian 12's glibc is older than the runners', so what is built there runs in more places.
        include:
          - {platform: linux-x86_64, runner: ubuntu-24.04, container: "rust:1.95-bookworm"}
          - {platform: linux-arm64, runner: ubuntu-24.04-arm, container: "rust:1.95-bookworm"}
          - {platform: macos-arm64, runner: macos-15, container: ""}
          - {platform: macos-x86_64, runner: macos-15-intel, container: ""}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 180
    env:
      PLATFORM: ${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Check that the tag is the crate's version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" <(sed '/^$/q' Cargo.toml)
      - if: runner.os == 'Linux'
        run: scripts/install-packages npm python3-venv
      - if: runner.os == 'macOS'
        run: |
          rustup toolchain install 1.95 --profile minimal
          rustup default 1.95
      - run: make wheel
      - name: Build the binary
        run: |
          cargo build --locked --release
          mkdir archives
          tar czf "archives/veridelta-$GITHUB_REF_NAME-$PLATFORM.tar.gz" LICENSE -C target/release veridelta
      - name: Try both
        run: |
          python3 -m venv "$RUNNER_TEMP/trial"
          "$RUNNER_TEMP/trial/bin/pip" install dist/*.whl
          tar xzf archives/*.tar.gz -C "$RUNNER_TEMP"
          cd "$RUNNER_TEMP"
          printf 'id,name\n1,a\n' | tee source.csv > target.csv
          for command in trial/bin/veridelta ./veridelta; do
            test "$("$command" -V)" = "veridelta ${GITHUB_REF_NAME#v}"
            "$command" run source.csv target.csv --key id
          done
      - uses: actions/upload-artifact@v7
        with:
          name: release-${{ matrix.platform }}
          path: |
            archives/*.tar.gz
            dist/*.whl
          if-no-files-found: error

  pypi:
    needs: [test, build]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: release-*
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1

  # Last, since the action of this version installs the wheel of this version.
  github:
    needs: pypi
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: release-*
          merge-multiple: true
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          mv dist/*.whl archives
          cd archives
          sha256sum -- *.tar.gz *.whl > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes ./*
