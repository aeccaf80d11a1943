//! How a run ended: the `outcome.json` that the server and users' scripts read.

use std::{collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};

use crate::{gates::Finding, guards::Violation, review::Verdict, text::excerpt};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Ready,
    Draft,
    NoChange,
    Refused,
    Parked,
    Failed,
}

impl fmt::Display for Conclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    Proven,
    NotProven,
    NoNewTests,
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub result: Conclusion,
    pub reason: String,
    pub verdict: Option<Verdict>,
    /// Null when the run checked no patch.
    pub proof: Option<Proof>,
    #[serde(default)]
    pub violations: Vec<Violation>,
    #[serde(default)]
    pub checks: Vec<CheckResult>,
    #[serde(default)]
    pub usage: Usage,
    /// What the planner needs to know before it can plan.
    pub questions: Option<String>,
    pub pull_request: Option<PullRef>,
    /// The address of the comment in which `publish` gave the whole reason.
    pub explanation: Option<String>,
    /// The run that the server should start next.
    pub next: Option<Next>,
    /// The earlier run that has this request.
    pub lost_to: Option<u64>,
    #[serde(default)]
    pub gates: Vec<Finding>,
    /// Everything that `publish` wrote to GitHub.
    #[serde(default)]
    pub writes: Vec<String>,
}

impl Outcome {
    pub fn new(result: Conclusion, reason: impl Into<String>) -> Self {
        Self {
            result,
            reason: reason.into(),
            verdict: None,
            proof: None,
            violations: Vec::new(),
            checks: Vec::new(),
            usage: Usage::default(),
            questions: None,
            pull_request: None,
            explanation: None,
            next: None,
            lost_to: None,
            gates: Vec::new(),
            writes: Vec::new(),
        }
    }

    /// The reason for the status comment, which need not repeat what `publish` has posted.
    pub fn summary(&self) -> String {
        let Some(url) = &self.explanation else {
            return excerpt(&self.reason, 4_000);
        };
        let first_paragraph = self.reason.split("\n\n").next().unwrap_or_default();
        format!("{} [Details]({url})", excerpt(first_paragraph, 2_000))
    }

    /// A draft is a job done, unless the evaluator blocked it. So is leaving a request to an earlier run.
    pub fn is_green_run(&self) -> bool {
        match self.result {
            Conclusion::Ready | Conclusion::NoChange | Conclusion::Parked => true,
            Conclusion::Draft => self.verdict != Some(Verdict::Blocked),
            Conclusion::Refused | Conclusion::Failed => self.lost_to.is_some(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    /// Check the same patch again, on the branch's new head.
    Resume,
    /// Mend what the review found.
    Revise,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRef {
    pub number: u64,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub status: CheckStatus,
    pub seconds: f64,
    /// The start and end of what a check that did not pass printed.
    pub output: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    Failed,
    TimedOut,
}

impl fmt::Display for CheckStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::TimedOut => "timed out",
        })
    }
}

pub fn failed_checks(checks: &[CheckResult]) -> Vec<&str> {
    checks.iter().filter(|check| check.status != CheckStatus::Passed).map(|check| check.name.as_str()).collect()
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Requests that a model answered, and runs of the `command` engine.
    pub requests: u32,
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// The same requests, by who answered.
    pub models: BTreeMap<String, u32>,
}

impl Usage {
    pub fn count(&mut self, model: &str, input_tokens: u64, output_tokens: u64) {
        self.requests += 1;
        self.input_tokens += input_tokens;
        self.output_tokens += output_tokens;
        *self.models.entry(model.to_owned()).or_default() += 1;
    }
}
