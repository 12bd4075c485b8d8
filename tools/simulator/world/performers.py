"""The performer of each effect of a track, its sessions and its repairs.

Like a real one, it must be safe to start again, and must do nothing when cancelled, since a killed
host cleans nothing up.
"""

from tools.simulator.world import repairing, turns, workspace
from tools.simulator.world.calls import notify
from treadle.actors import repair, session
from treadle.actors.ci import Observe
from treadle.actors.outbox import Notify
from treadle.actors.track import pending as track

PERFORMERS = {
    session.RunTurn: turns.run_turn,
    session.AwaitBackground: turns.await_background,
    session.EndJobs: turns.end_jobs,
    track.Prepare: workspace.prepare,
    track.TakeSnapshot: workspace.take_snapshot,
    track.Survey: workspace.survey,
    track.RunCheck: workspace.run_check,
    track.SwapTests: workspace.swap,
    track.RestoreTests: workspace.restore,
    track.SnapshotAfterChecks: workspace.sweep,
    track.CheckOutOldCode: workspace.check_out_old_code,
    track.DiscardCheckout: workspace.sweep,
    track.SaveWork: workspace.keep,
    track.SetAside: workspace.set_aside,
    Notify: lambda world, effect, report: notify(effect),
    Observe: repairing.perform,
    repair.Rerun: repairing.perform,
    repair.Gather: repairing.perform,
    repair.Vet: repairing.perform,
    repair.Confirm: repairing.perform,
    repair.Push: repairing.perform,
    repair.SaveFix: repairing.perform,
}
