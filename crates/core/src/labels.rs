//! What an issue's labels ask for. Names match in any letter case.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::entities::Label;

pub const READY: &str = "ai:ready";
const VETOES: [&str; 2] = ["ai:blocked", "ai:dangerous"];

/// In order of precedence.
const TASK_LABELS: [(&str, TaskType); 4] = [
    ("ai:plan", TaskType::Plan),
    ("ai:fix", TaskType::Bugfix),
    ("ai:test", TaskType::Test),
    ("ai:docs", TaskType::Docs),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskType {
    Feature,
    Bugfix,
    Test,
    Docs,
    Plan,
    Review,
    ApplyReview,
    CiSummary,
}

impl TaskType {
    /// Those that a person may name. The others come from a command or from CI.
    const NAMED: [Self; 5] = [Self::Feature, Self::Bugfix, Self::Test, Self::Docs, Self::Plan];

    /// Whether the generator works on it.
    pub fn changes_code(self) -> bool {
        !matches!(self, Self::Plan | Self::Review | Self::CiSummary)
    }
}

impl fmt::Display for TaskType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl FromStr for TaskType {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let task = Self::NAMED.into_iter().find(|task| task.to_string().eq_ignore_ascii_case(text.trim()));
        task.ok_or_else(|| {
            format!("{text:?} is not a task type; use one of {}", Self::NAMED.map(|task| task.to_string()).join(", "))
        })
    }
}

impl Label {
    pub fn is(&self, name: &str) -> bool {
        self.name.trim().eq_ignore_ascii_case(name)
    }
}

pub fn has(labels: &[Label], name: &str) -> bool {
    labels.iter().any(|label| label.is(name))
}

pub fn veto(labels: &[Label]) -> Option<&'static str> {
    VETOES.into_iter().find(|veto| has(labels, veto))
}

/// The task type that a label sets, with that label.
pub fn task(labels: &[Label]) -> Option<(&'static str, TaskType)> {
    TASK_LABELS.into_iter().find(|(name, _)| has(labels, name))
}

/// The names after `area:`, in lower case and sorted.
pub fn areas(labels: &[Label]) -> Vec<String> {
    let area = |label: &Label| Some(label.name.trim().to_lowercase().strip_prefix("area:")?.trim().to_owned());
    let mut areas: Vec<_> = labels.iter().filter_map(area).filter(|name| !name.is_empty()).collect();
    areas.sort();
    areas.dedup();
    areas
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::samples::labels;

    #[test]
    fn the_task_type_follows_precedence_not_the_order_of_labels() {
        assert_eq!(task(&labels(&["ai:docs", "AI:Fix", "ai:test"])), Some(("ai:fix", TaskType::Bugfix)));
        assert_eq!(task(&labels(&["ai:fix", "ai:plan"])), Some(("ai:plan", TaskType::Plan)));
        assert_eq!(task(&labels(&["ai:ready", "ai:fixed"])), None);
    }

    #[test]
    fn areas_are_read_as_people_type_them() {
        assert_eq!(areas(&labels(&["Area: Core", "area:결제", "area:", "area:core", "bug"])), ["core", "결제"]);
    }
}
