//! What the server sends to the workflow, and how the runner reads it.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use crate::{
    brief::Brief,
    entities::{IssueEvent, Run},
    event::Labelled,
    gates::Admitted,
    labels::{self, TaskType},
    names,
};

pub const PROTOCOL: u32 = 1;

/// GitHub caps all inputs together at 65,535, without saying whether that counts bytes or characters.
const MAX_INPUT_BYTES: usize = 60_000;

/// How far a delivery's time may be from that of the label event behind it, in seconds.
pub const LABEL_SLACK: i64 = 10;

/// Derived from the trigger, so that every delivery of it names the same request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct RequestId {
    pub repository: u64,
    pub issue: u64,
    /// When the label was added, in Unix seconds.
    pub at: i64,
}

impl RequestId {
    /// A run object does not include its inputs, so the workflow ends its title with the id.
    pub fn of_run(run: &Run) -> Option<Self> {
        run.display_title.split_whitespace().next_back()?.parse().ok()
    }
}

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "label-{}-{}-{}", self.repository, self.issue, self.at)
    }
}

impl FromStr for RequestId {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let read = || {
            let mut numbers = text.strip_prefix("label-")?.splitn(3, '-');
            let (repository, issue, at) = (numbers.next()?, numbers.next()?, numbers.next()?);
            Some(Self { repository: repository.parse().ok()?, issue: issue.parse().ok()?, at: at.parse().ok()? })
        };
        read().filter(|id| id.to_string() == text).ok_or("not a request id")
    }
}

impl From<RequestId> for String {
    fn from(id: RequestId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for RequestId {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// Whether two requests, moments apart, stand for one labelling. A client that retries adds a label twice.
pub fn is_same_labelling(first: RequestId, second: RequestId, events: &[IssueEvent]) -> bool {
    let between = first.at.min(second.at)..=first.at.max(second.at);
    !events.iter().any(|event| event.is_of_ready("unlabeled") && between.contains(&event.created_at.as_second()))
}

impl IssueEvent {
    pub(crate) fn is_of_ready(&self, kind: &str) -> bool {
        self.event == kind && self.label.as_ref().is_some_and(|label| label.is(labels::READY))
    }
}

/// The workflow's inputs. GitHub passes each as a string.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Inputs {
    pub issue_number: String,
    pub task_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    pub head_branch: Option<String>,
    pub request: Option<String>,
}

/// The `request` input.
#[derive(Debug, Serialize, Deserialize)]
struct Envelope {
    protocol: u32,
    id: RequestId,
    trigger: Trigger,
    #[serde(default)]
    budget: Budget,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Trigger {
    Label,
}

/// Limits that only the server knows. They can lower the policy's, never raise them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Budget {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_requests: Option<u32>,
}

/// What a run's inputs say, before any of it is checked against GitHub.
#[derive(Debug, PartialEq)]
pub struct Claim {
    pub issue: u64,
    pub origin: Origin,
    pub budget: Budget,
}

#[derive(Debug, PartialEq)]
pub enum Origin {
    Label(RequestId),
    ByHand { task: Option<TaskType>, instruction: String },
}

impl Inputs {
    pub fn for_label(labelled: &Labelled, admitted: &Admitted) -> Self {
        let brief = Brief::of_issue(&labelled.repository.full_name, admitted);
        let envelope = Envelope {
            protocol: PROTOCOL,
            id: labelled.request_id(),
            trigger: Trigger::Label,
            budget: Budget::default(),
        };
        let mut inputs = Self {
            issue_number: admitted.issue().number.to_string(),
            task_type: brief.task.value.to_string(),
            prompt: Some(brief.to_string()),
            head_branch: Some(String::new()),
            request: Some(serde_json::json!(envelope).to_string()),
        };
        if serde_json::json!(inputs).to_string().len() > MAX_INPUT_BYTES {
            // Nothing is lost: the runner rebuilds the brief from GitHub in any case.
            inputs.prompt = None;
        }
        inputs
    }

    pub fn claim(&self) -> Result<Claim, String> {
        let given = |input: Option<&str>| input.map(str::trim).filter(|text| !text.is_empty()).map(str::to_owned);
        let issue = self.issue_number.trim().trim_start_matches('#');
        let issue = issue.parse().map_err(|_| format!("the input `issue_number` is {issue:?}, not a number"))?;
        if given(self.head_branch.as_deref()).is_some_and(|branch| branch != names::work_branch(issue)) {
            return Err(format!("the input `head_branch` must be empty or `{}`", names::work_branch(issue)));
        }
        let Some(request) = given(self.request.as_deref()) else {
            let task = given(Some(&self.task_type)).map(|task| task.parse()).transpose()?;
            let instruction = given(self.prompt.as_deref()).unwrap_or_default();
            return Ok(Claim { issue, origin: Origin::ByHand { task, instruction }, budget: Budget::default() });
        };
        let Envelope { id, trigger: Trigger::Label, budget, .. } = read_envelope(&request)?;
        if id.issue != issue {
            return Err(format!("the request is for issue {}, but `issue_number` is {issue}", id.issue));
        }
        Ok(Claim { issue, origin: Origin::Label(id), budget })
    }
}

fn read_envelope(json: &str) -> Result<Envelope, String> {
    #[derive(Deserialize)]
    struct Version {
        protocol: u32,
    }
    let unreadable = |error| format!("the input `request` is unreadable: {error}");
    match serde_json::from_str(json).map_err(unreadable)? {
        Version { protocol: PROTOCOL } => serde_json::from_str(json).map_err(unreadable),
        Version { protocol } => Err(format!(
            "the server speaks protocol {protocol} and this runner {PROTOCOL}, so install the same version of both"
        )),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{
        entities::Issue,
        samples::{admitted, issue, labelled, seeded},
    };

    #[test]
    fn the_runner_reads_what_the_server_sends() {
        let inputs = Inputs::for_label(&labelled(), &admitted(&issue()));
        assert_eq!(inputs.claim().unwrap().origin, Origin::Label(labelled().request_id()));
        assert!(inputs.prompt.unwrap().contains(&issue().title));
    }

    #[test]
    fn a_brief_that_would_not_fit_in_bytes_is_left_out() {
        let long = Issue { body: Some("한".repeat(20_000)), ..issue() };
        assert_eq!(Inputs::for_label(&labelled(), &admitted(&long)).prompt, None);
    }

    #[test]
    fn inputs_that_disagree_name_the_cause() {
        let sent = Inputs::for_label(&labelled(), &admitted(&issue()));
        for (inputs, cause) in [
            (Inputs { issue_number: "8".into(), ..sent.clone() }, "is for issue 7"),
            (Inputs { issue_number: "7; id".into(), ..sent.clone() }, "not a number"),
            (Inputs { head_branch: Some("main".into()), ..sent.clone() }, "`head_branch`"),
            (Inputs { request: Some(r#"{"protocol":2}"#.into()), ..sent.clone() }, "speaks protocol 2"),
            (Inputs { request: None, task_type: "chore".into(), ..sent.clone() }, "not a task type"),
        ] {
            assert!(inputs.claim().unwrap_err().contains(cause), "{cause}");
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn an_id_has_one_spelling(repository: u64, issue: u64, at: i64, noise in "[0+]") {
            let id = RequestId { repository, issue, at };
            prop_assert_eq!(id.to_string().parse(), Ok(id));
            let respelt = format!("label-{repository}-{noise}{issue}-{at}");
            prop_assert!(respelt.parse::<RequestId>().is_err());
        }
    }
}
