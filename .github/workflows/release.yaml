name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write
  packages: write

env:
  TOOLS_FROM: releases
  RELEASE_IMAGE: ghcr.io/forcesync/forcesync

jobs:
  release:
    if: github.repository == 'forcesync/forcesync'
    runs-on: ubuntu-latest
    timeout-minutes: 150
    steps:
    - uses: actions/checkout@v5
      with:
        fetch-depth: 0
    - uses: actions/setup-go@v6
      with:
        go-version-file: go.mod
    - run: .ci/run
    - uses: docker/setup-buildx-action@v3
    - uses: docker/login-action@v3
      with:
        registry: ghcr.io
        username: ${{ github.actor }}
        password: ${{ github.token }}
    # The image goes first, because the chart and install.yaml name it.
    - name: Publish the image
      run: >-
        docker buildx build --platform linux/amd64,linux/arm64 --build-arg "VERSION=$GITHUB_REF_NAME"
        --tag "$RELEASE_IMAGE:${GITHUB_REF_NAME#v}" --push .
    - name: Publish the archives, the chart, install.yaml and the krew manifest
      run: |
        make release RELEASE_FLAGS=
        gh release upload "$GITHUB_REF_NAME" dist/krew/forcesync.yaml
      env:
        GITHUB_TOKEN: ${{ github.token }}
