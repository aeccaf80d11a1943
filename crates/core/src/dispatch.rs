//! What the server sends to the workflow, and how the runner reads it.

use serde::{Deserialize, Serialize};

use crate::{
    brief::Brief,
    gates::Admitted,
    labels::TaskType,
    request_id::{Kind, RequestId},
    trigger::Trigger,
};

pub const PROTOCOL: u32 = 1;

/// GitHub caps all inputs together at 65,535, without saying whether that counts bytes or characters.
const MAX_INPUT_BYTES: usize = 60_000;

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
    trigger: TriggerKind,
    #[serde(default)]
    budget: Budget,
}

#[derive(Debug, Serialize, Deserialize)]
struct TriggerKind {
    kind: Kind,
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
    pub head_branch: Option<String>,
    pub budget: Budget,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    Request(RequestId),
    ByHand { task: Option<TaskType>, instruction: String },
}

impl Inputs {
    /// `head_branch` is that of the pull request, if the request was made on one.
    pub fn new(trigger: &Trigger, admitted: &Admitted, head_branch: Option<&str>) -> Self {
        let (id, brief) = (trigger.request_id(), Brief::of_trigger(trigger));
        let envelope =
            Envelope { protocol: PROTOCOL, id, trigger: TriggerKind { kind: id.kind }, budget: Budget::default() };
        let mut inputs = Self {
            issue_number: admitted.issue().number.to_string(),
            task_type: brief.task.value.to_string(),
            prompt: Some(brief.to_string()),
            head_branch: Some(head_branch.unwrap_or_default().to_owned()),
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
        let head_branch = given(self.head_branch.as_deref());
        let Some(request) = given(self.request.as_deref()) else {
            let task = given(Some(&self.task_type)).map(|task| task.parse()).transpose()?;
            let instruction = given(self.prompt.as_deref()).unwrap_or_default();
            return Ok(Claim {
                issue,
                origin: Origin::ByHand { task, instruction },
                head_branch,
                budget: Budget::default(),
            });
        };
        let Envelope { id, budget, .. } = read_envelope(&request)?;
        if id.issue != issue {
            return Err(format!("the request is for issue {}, but `issue_number` is {issue}", id.issue));
        }
        Ok(Claim { issue, origin: Origin::Request(id), head_branch, budget })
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
    use super::*;
    use crate::{
        entities::Issue,
        samples::{admitted, issue, labelled},
    };

    #[test]
    fn the_runner_reads_what_the_server_sends() {
        let inputs = Inputs::new(&labelled(), &admitted(&issue()), None);
        assert_eq!(inputs.claim().unwrap().origin, Origin::Request(labelled().request_id()));
        assert!(inputs.prompt.unwrap().contains(&issue().title));
    }

    #[test]
    fn a_brief_that_would_not_fit_in_bytes_is_left_out() {
        let long = Issue { body: Some("한".repeat(20_000)), ..issue() };
        assert_eq!(Inputs::new(&Trigger { issue: long, ..labelled() }, &admitted(&issue()), None).prompt, None);
    }

    #[test]
    fn inputs_that_disagree_name_the_cause() {
        let sent = Inputs::new(&labelled(), &admitted(&issue()), None);
        for (inputs, cause) in [
            (Inputs { issue_number: "8".into(), ..sent.clone() }, "is for issue 7"),
            (Inputs { issue_number: "7; id".into(), ..sent.clone() }, "not a number"),
            (Inputs { request: Some(r#"{"protocol":2}"#.into()), ..sent.clone() }, "speaks protocol 2"),
            (Inputs { request: None, task_type: "chore".into(), ..sent.clone() }, "not a task type"),
        ] {
            assert!(inputs.claim().unwrap_err().contains(cause), "{cause}");
        }
    }
}
