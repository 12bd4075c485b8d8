# Copy this to .github/workflows/. Then put in where Treadle's repository is, your agent, your
# project's set-up and its check. In the repository's settings, let Actions create pull requests.
name: Treadle nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

concurrency: treadle-nightly

env:
  CHECK: make test

jobs:
  work:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: read
    outputs:
      branch: ${{ steps.start.outputs.branch }}
      verified: ${{ steps.treadle.outputs.verified }}
      changed: ${{ steps.treadle.outputs.changed }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false # The agent can read the clone.

      # So a fix that awaits review is not paid for again, and no push is ever forced.
      - name: Start from the open pull request, if there is one
        id: start
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          branch=$(gh pr list --limit 1000 --json headRefName,isCrossRepository --jq '
            map(select(.isCrossRepository | not).headRefName
              | select(startswith("treadle/nightly-")))[0] // empty')
          merge() { git -c user.name=Treadle -c user.email=treadle@localhost merge --no-edit "$@"; }
          if [ -n "$branch" ] && ! merge "origin/$branch"; then
            # Keep its history and none of its files, so that a new fix can still be pushed to it.
            echo "::warning::$branch conflicts. If the check fails without it, it is done afresh."
            git merge --abort
            merge --strategy=ours "origin/$branch"
          fi
          echo "branch=${branch:-treadle/nightly-$GITHUB_RUN_ID}" >>"$GITHUB_OUTPUT"

      - name: Set up the agent and the project
        run: npm install --global @anthropic-ai/claude-code

      - name: See whether there is anything to do
        id: check
        run: |
          if ! sh -c "$CHECK"; then
            echo failing=true >>"$GITHUB_OUTPUT"
            # What the set-up and the check left behind is no part of the work.
            mkdir -p .git/info
            git ls-files --others --exclude-standard --directory | sed 's|^|/|' >>.git/info/exclude
          fi

      - if: steps.check.outputs.failing
        id: treadle
        uses: OWNER/treadle/.github/actions/treadle@main
        with:
          task: Make the checks pass. Fix the cause, and leave the tests as strict as they are.
          checks: ${{ env.CHECK }}
          agent: claude
          deadline: 2h
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: treadle
          path: treadle-out
          overwrite: true
          if-no-files-found: ignore

  # The token that can push is in a job of its own, which runs none of the agent's code.
  propose:
    needs: work
    if: needs.work.outputs.verified == 'true' && needs.work.outputs.changed == 'true'
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0

      - uses: actions/download-artifact@v4
        with:
          name: treadle
          path: treadle-out

      - name: Open the pull request, or bring it up to date
        env:
          GH_TOKEN: ${{ github.token }}
          BRANCH: ${{ needs.work.outputs.branch }}
        run: |
          [[ $BRANCH == treadle/nightly-* ]]
          git fetch treadle-out/treadle.bundle
          git push origin "FETCH_HEAD:refs/heads/$BRANCH"
          body="Verified in $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          number=$(gh pr list --head "$BRANCH" --json number,isCrossRepository --jq '
            map(select(.isCrossRepository | not).number)[0] // empty')
          if [ -n "$number" ]; then
            gh pr edit "$number" --body "$body"
          else
            gh pr create --head "$BRANCH" --title "Make the checks pass" --body "$body"
          fi
