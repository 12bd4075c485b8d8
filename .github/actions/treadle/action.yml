name: Treadle
description: Have a coding agent work on a task until its checks pass.

inputs:
  task:
    description: What the agent is to do, or @FILE. Optional with continue-from.
  checks:
    description: Commands that must pass, one a line.
  agent:
    description: The agent, such as claude or codex. Install it in an earlier step.
  agent-command:
    description: A shell command to use as the agent.
  model:
    description: The model. By default the agent's own.
  review:
    description: true or false, for a review of the work. By default it is on, except for agent-command.
  reviewer:
    description: Who reviews, as AGENT, AGENT@MODEL or command:CMD. By default, the agent.
  deadline:
    description: Stop after this long, waits included. Keep it under the job's timeout.
  out:
    description: The folder for the export, the page, the JUnit file and the bundle.
    default: treadle-out
  continue-from:
    description: The folder of an earlier job's files, to go on from.
  options:
    description: More options of `treadle ci`, one a line, such as `--max-turns 20`.
  install:
    description: Install the Treadle that this action came with. If false, use the one on PATH.
    default: "true"

outputs:
  outcome:
    description: The track's outcome, or needs_you, paused or error.
    value: ${{ steps.treadle.outputs.outcome }}
  verified:
    description: true if Treadle ran the checks itself, and they vouch for the work.
    value: ${{ steps.treadle.outputs.verified }}
  demonstrated:
    description: true if it is verified, and a test or check fails without the work.
    value: ${{ steps.treadle.outputs.demonstrated }}
  evidence:
    description: One line that says what the tests showed.
    value: ${{ steps.treadle.outputs.evidence }}
  changed:
    description: true if the files differ from those that the track began with.
    value: ${{ steps.treadle.outputs.changed }}

runs:
  using: composite
  steps:
    - id: treadle
      shell: bash
      # With exec, the signals of a cancelled job reach Treadle.
      run: exec bash "$GITHUB_ACTION_PATH/run.sh"
      env:
        INPUT_TASK: ${{ inputs.task }}
        INPUT_CHECKS: ${{ inputs.checks }}
        INPUT_AGENT: ${{ inputs.agent }}
        INPUT_AGENT_COMMAND: ${{ inputs.agent-command }}
        INPUT_MODEL: ${{ inputs.model }}
        INPUT_REVIEW: ${{ inputs.review }}
        INPUT_REVIEWER: ${{ inputs.reviewer }}
        INPUT_DEADLINE: ${{ inputs.deadline }}
        INPUT_OUT: ${{ inputs.out }}
        INPUT_CONTINUE_FROM: ${{ inputs.continue-from }}
        INPUT_OPTIONS: ${{ inputs.options }}
        INPUT_INSTALL: ${{ inputs.install }}
