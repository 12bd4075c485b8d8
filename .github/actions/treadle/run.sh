# Turns the action's inputs into arguments of `treadle ci`. No input is ever read as shell code.
set -euo pipefail

scratch=$(mktemp -d "$RUNNER_TEMP/treadle.XXXXXX")
export TREADLE_HOME=${TREADLE_HOME:-$scratch/home}

treadle=treadle
if [[ $INPUT_INSTALL != [Ff][Aa][Ll][Ss][Ee] ]]; then
    if ! python=$("$GITHUB_ACTION_PATH/../../../tools/python"); then
        echo "::error::Treadle needs Python 3.11 or later. Add a step with actions/setup-python."
        exit 1
    fi
    "$python" -I -m venv "$scratch/venv"
    "$scratch/venv/bin/pip" install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH/../../.."
    treadle=$scratch/venv/bin/treadle
fi

arguments=()

option() {
    if [[ $2 ]]; then arguments+=("$1=$2"); fi
}

option --out "$INPUT_OUT"
option --continue-from "$INPUT_CONTINUE_FROM"
option --agent "$INPUT_AGENT"
option --agent-command "$INPUT_AGENT_COMMAND"
option --model "$INPUT_MODEL"
option --reviewer "$INPUT_REVIEWER"
option --deadline "$INPUT_DEADLINE"

case $INPUT_REVIEW in
    "") ;;
    [Tt][Rr][Uu][Ee]) arguments+=(--review) ;;
    [Ff][Aa][Ll][Ss][Ee]) arguments+=(--no-review) ;;
    *) echo "::error::The input review must be true or false."; exit 1 ;;
esac

while read -r check; do
    option --check "$check"
done <<<"${INPUT_CHECKS//$'\r'/}"

# A line is a flag and then, after a space or "=", its whole value.
while read -r line; do
    if [[ $line =~ ^(--[a-z-]+)[[:space:]]+(.*)$ ]]; then
        option "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
    elif [[ $line ]]; then
        arguments+=("$line")
    fi
done <<<"${INPUT_OPTIONS//$'\r'/}"

arguments+=(-- ${INPUT_TASK:+"$INPUT_TASK"})
unset "${!INPUT_@}" # The agent inherits the environment, and an option may hold a webhook's URL.
exec "$treadle" ci "${arguments[@]}"
