# Copy this to .github/workflows/. Then put in where Treadle's repository is, your agent, and
# your project's set-up.
name: Treadle

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent is to do. Leave it empty to go on from an earlier run.
      check:
        description: A command that must pass. Leave it empty for those of treadle.toml.
      earlier-run:
        description: The id of a run to go on from.

permissions:
  contents: read
  actions: read # For an earlier run's files.

jobs:
  work:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false # The agent can read the clone.

      - name: Set up the agent and the project
        run: npm install --global @anthropic-ai/claude-code

      - if: inputs.earlier-run
        uses: actions/download-artifact@v4
        with:
          name: treadle
          path: treadle-earlier
          run-id: ${{ inputs.earlier-run }}
          github-token: ${{ github.token }}

      - uses: OWNER/treadle/.github/actions/treadle@main
        with:
          task: ${{ inputs.task }}
          checks: ${{ inputs.check }}
          agent: claude
          continue-from: ${{ inputs.earlier-run && 'treadle-earlier' || '' }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}

      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: treadle
          path: treadle-out
          overwrite: true
