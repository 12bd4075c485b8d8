"""A track is one named line of work. It runs the one loop: prompt, turn, claim, verdict.

Read `events`, `state`, `evolve`, `messages`, `decide` and `pending` first. `decide` answers a
message, and then `proceed` takes every step that follows without one. Each step leads back to the
`Ready` phase, the only place where a limit is met or a prompt is sent.

One ordinary iteration goes like this:

    commands.start          records the task and the settings
    proceed.next_step       gets a slot and a worktree if it needs them, and checks the baseline
    pending.save_work       saves the baseline's tree
    proceed.next_turn       opens a session and starts a turn
    pending.take_turn       hands `prompts.compose`'s text to the session, which runs the agent
    replies.end_turn        reads the claim from the agent's reply
    proceed.next_step       starts the claim's round of checks
    pending.round_effect    takes a snapshot and runs each check; `rounds` records the results
    verdicts.decide_verdict rejects the claim, holds it for a person, or accepts it
    pending.save_work       saves the accepted tree, and commits it
    verdicts.record_save    ends the track if the claim was COMPLETE

Each effect's result comes back through `decide.handle_message`. A NEXT that commits nothing is
saved by its snapshot, and so skips `save_work`.

With `--parallel`, `parallel` starts and steers a track for each item of the plan, and `item_track`
takes such a track through the merge queue. `item_protocol` is what the two know of each other, and
`item_effects` has the effects of both.

The rest: `inbox` has the questions for a person, `plan_rules` holds the agent to its plan,
`plan_edits` takes in a person's changes to that, `giving_up` deals with work that gets nowhere,
and `memory` is what a fresh session is told of earlier ones. `evidence` compares the tests before
and after, and `delivery` says whether the work can be delivered. `repairs` serves CI repair,
`merges` brings a commit in for the agent to resolve, `workspace_move` is for another folder or
machine, and `notifications` fills the outbox. `prompts` has the words for an agent, and `wording`
those for the evidence. `values`, `limits` and `event_builders` are shared by all, and `actor` ties
it together.
"""
