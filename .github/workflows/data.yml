# Prepares every suite's data on main. A pull request can restore only main's cache and its own.
name: data
on:
  push:
    branches: [main]
    paths: ["conf/suite/**", ".github/workflows/data.yml"]
  schedule:
    - cron: "17 3 * * 1,4" # GitHub evicts a cache that is not accessed for seven days
  workflow_dispatch:
permissions:
  contents: read
concurrency: data
jobs:
  prepare:
    runs-on: ubuntu-latest
    env:
      ALENV_DATA: /tmp/alenv-data
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - run: pip install '.[dinov2]'
      - uses: actions/cache/restore@v6
        with:
          path: /tmp/alenv-data
          key: data-
          restore-keys: data-
      - name: Prepare missing tasks
        run: |
          status=0
          for file in conf/suite/*.yaml; do
            alenv prepare "$(basename "$file" .yaml)" || status=1
            rm -rf "$ALENV_DATA/downloads"
          done
          rm -rf "$ALENV_DATA/cache" # replay needs only the prepared tasks
          exit "$status"
      - name: Compute the cache key from the task manifests
        id: tasks
        if: ${{ !cancelled() }} # cache the other tasks even if one download failed
        run: echo "hash=$(cat "$ALENV_DATA"/tasks/*.json | sha256sum | cut -c1-16)" >>"$GITHUB_OUTPUT"
      - uses: actions/cache/save@v6
        if: ${{ !cancelled() }}
        with:
          path: /tmp/alenv-data
          key: data-${{ steps.tasks.outputs.hash }}
