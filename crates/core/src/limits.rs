//! The operator's limits, and when they hold a request back.

use serde::Deserialize;

use crate::state::Hold;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub active_runs: u32,
    pub runs_per_day: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { active_runs: 5, runs_per_day: 20 }
    }
}

/// What other requests use of the limits.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Load {
    pub active: u32,
    /// Those on the same issue or branch that are active, or have waited longer.
    pub ahead_on_branch: u32,
    pub repository_runs_today: u32,
    pub issue_runs_today: u32,
}

impl Limits {
    pub fn hold(&self, load: Load) -> Option<Hold> {
        if load.ahead_on_branch > 0 {
            Some(Hold::BranchBusy)
        } else if load.repository_runs_today >= self.runs_per_day {
            Some(Hold::RunsPerDay)
        } else {
            (load.active >= self.active_runs).then_some(Hold::ActiveRuns)
        }
    }
}
