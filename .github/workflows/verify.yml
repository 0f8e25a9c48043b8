# Validates a pull request's leaderboard changes and replays the changed entries. It runs only main's
# code. Unlike base.sha, the merge commit's first parent is main at the time of the merge.
name: verify
on:
  pull_request:
    paths: ["leaderboard/**"]
permissions:
  contents: read
jobs:
  replay:
    runs-on: ubuntu-latest
    env:
      ALENV_DATA: /tmp/alenv-data
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Validate the changed files
        env:
          AUTHOR: ${{ github.event.pull_request.user.login }}
          ASSOCIATION: ${{ github.event.pull_request.author_association }}
        run: |
          git worktree add --detach /tmp/main HEAD^1
          python3 -I /tmp/main/.github/guard.py "$AUTHOR" "$ASSOCIATION" >/tmp/changed
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
      - name: Install main's alenv
        run: pip install '/tmp/main[dinov2]'
      - uses: actions/cache/restore@v6
        with:
          path: /tmp/alenv-data
          key: data-
          restore-keys: data-
      - name: Check the table, and replay the changed entries
        working-directory: /tmp/main
        run: |
          alenv board "$GITHUB_WORKSPACE/leaderboard" --check
          cut -d/ -f3 /tmp/changed | sort -u | xargs -r -n1 alenv prepare
          xargs -r -I{} alenv verify "$GITHUB_WORKSPACE/{}" </tmp/changed
