//! What the stages of a run have found, and the outcome that follows from it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    gates::Finding,
    guards::{self, Violation},
    labels::TaskType,
    outcome::{CheckResult, CheckStatus, Conclusion, Next, Outcome, Proof, Usage, failed_checks},
    plan::Plan,
    proof::Evidence,
    review::{Review, Verdict},
    text::{code, fenced},
};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Progress {
    pub gates: Vec<Finding>,
    pub plan: Option<Plan>,
    /// The generator's account of its change, once it has finished.
    pub summary: Option<String>,
    /// The latest results. Once `checked_tree` is set, they are from a clean copy of that tree.
    pub checks: Vec<CheckResult>,
    pub checked_tree: Option<String>,
    /// What the guards found that a person should look at.
    pub flags: Vec<Violation>,
    /// What the patch's tests show of `checked_tree`.
    pub evidence: Option<Evidence>,
    /// Without proof, the change is a draft.
    pub needs_proof: bool,
    /// By base and tests, so that the same tests are not run there twice.
    pub tried_on_base: BTreeMap<String, Evidence>,
    /// The review, or why there is none.
    pub review: Option<Result<Review, String>>,
    /// The failing checks that fail without the patch too. They are looked for only on a person's pull request.
    pub failing_before: Vec<String>,
    /// What the planner makes of a CI failure.
    pub diagnosis: Option<String>,
    /// Sentences for the maintainer, added to the outcome's reason.
    pub notes: Vec<String>,
    pub usage: Usage,
    pub stop: Option<Stop>,
    /// The policy allows a further round for what the review found.
    pub revises: bool,
}

/// Why a run ends without a change to publish.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Unauthorised {
        finding: Finding,
        lost_to: Option<u64>,
    },
    NoChange(String),
    NeedsInformation(String),
    Violations(Vec<Violation>),
    /// The branch moved after the patch was checked.
    Parked,
    Failed(String),
}

impl Progress {
    /// The review as it is published, whatever the model said of failing checks.
    pub fn final_review(&self) -> Option<Result<Review, &str>> {
        let review = self.review.as_ref()?.as_ref().map_err(String::as_str);
        Some(review.map(|review| review.clone().overruled_by(&failed_checks(&self.checks))))
    }

    pub fn review_text(&self) -> Option<String> {
        Some(match self.final_review()? {
            Ok(review) => review.to_string(),
            Err(problem) => format!("## Verdict\n\nNone, because this change could not be reviewed: {problem}\n"),
        })
    }

    /// The review, then the output of each check that did not pass.
    pub fn review_with_check_output(&self) -> Option<String> {
        let failures = self.checks.iter().filter(|check| check.status != CheckStatus::Passed);
        let output = |check: &CheckResult| {
            format!("\n## The check {} {}\n\n{}\n", code(&check.name), check.status, fenced("text", &check.output))
        };
        Some(self.review_text()? + &failures.map(output).collect::<String>())
    }

    /// The run that the server should start after this one.
    pub fn next(&self) -> Option<Next> {
        match self.stop {
            Some(Stop::Parked) => Some(Next::Resume),
            Some(_) => None,
            None => self.revises.then_some(Next::Revise),
        }
    }

    /// Keeps each gate's latest answer.
    pub fn note_gates(&mut self, findings: &[Finding]) {
        self.gates.retain(|earlier| findings.iter().all(|finding| finding.gate != earlier.gate));
        self.gates.extend_from_slice(findings);
    }

    /// `task` is missing if the run never got as far as its brief.
    pub fn outcome(&self, task: Option<TaskType>) -> Outcome {
        let mut outcome = match &self.stop {
            Some(stop) => stopped(stop),
            None if task == Some(TaskType::Plan) && self.plan.is_some() => {
                Outcome::new(Conclusion::Ready, "The plan is written.")
            }
            None if task == Some(TaskType::CiSummary) && self.diagnosis.is_some() => {
                Outcome::new(Conclusion::Ready, "The CI failure is summarised.")
            }
            None if self.checked_tree.is_some() && task == Some(TaskType::Review) => {
                // The review itself is the result, whatever its verdict.
                let result = if matches!(self.review, Some(Ok(_))) { Conclusion::Ready } else { Conclusion::Failed };
                Outcome { result, ..self.evaluated() }
            }
            None if self.checked_tree.is_some() => self.evaluated(),
            None => {
                let job = match (&self.plan, &self.summary) {
                    _ if task == Some(TaskType::Review) => "evaluate",
                    (None, _) => "plan",
                    (_, None) => "implement",
                    _ => "evaluate",
                };
                stopped(&Stop::Failed(format!("the `{job}` job was cancelled, timed out or could not start.")))
            }
        };
        if !self.notes.is_empty() {
            let (first, rest) = outcome.reason.split_once("\n\n").unwrap_or((&outcome.reason, ""));
            outcome.reason = format!("{first} {}\n\n{rest}", self.notes.join(" ")).trim_end().to_owned();
        }
        outcome.next = self.next();
        outcome.gates = self.gates.clone();
        if let Some(Stop::Unauthorised { finding, .. }) = &self.stop
            && !outcome.gates.contains(finding)
        {
            outcome.gates.push(finding.clone());
        }
        outcome.verdict = self.final_review().and_then(Result::ok).map(|review| review.verdict);
        (outcome.checks, outcome.usage) = (self.checks.clone(), self.usage.clone());
        outcome
    }

    fn evaluated(&self) -> Outcome {
        let failed = failed_checks(&self.checks);
        let checks = match failed.as_slice() {
            _ if self.checks.is_empty() => "No checks are configured, so nothing was checked.".to_owned(),
            [] => "The checks passed.".to_owned(),
            failed => format!("These checks did not pass: {}.", failed.join(", ")),
        };
        let (result, review) = match self.final_review().unwrap_or(Err("the evaluator did not finish")) {
            Ok(review) => match review.verdict {
                Verdict::Pass => (Conclusion::Ready, "The review passed.".to_owned()),
                Verdict::NeedsChanges => (Conclusion::Draft, "The review asks for changes.".to_owned()),
                Verdict::Blocked => (Conclusion::Draft, "The review blocked this change.".to_owned()),
            },
            Err(problem) => (Conclusion::Draft, format!("The change could not be reviewed: {problem}")),
        };
        let proof = self.evidence.as_ref().map(Evidence::proof);
        let mut reason = format!("{checks} {review}");
        if let Some(evidence) = self.evidence.as_ref().filter(|_| self.needs_proof || proof != Some(Proof::NoNewTests))
        {
            reason += &format!(" {evidence}");
        }
        if !self.flags.is_empty() {
            reason += &format!(" Flagged for you to look at: {}.", guards::describe(&self.flags));
        }
        let is_held_back = !self.flags.is_empty() || (self.needs_proof && proof != Some(Proof::Proven));
        let result = if is_held_back { Conclusion::Draft } else { result };
        Outcome { proof, violations: self.flags.clone(), ..Outcome::new(result, reason) }
    }
}

fn stopped(stop: &Stop) -> Outcome {
    match stop {
        Stop::Unauthorised { finding, lost_to } => {
            Outcome { lost_to: *lost_to, ..Outcome::new(Conclusion::Refused, finding.explain()) }
        }
        Stop::NoChange(reason) => Outcome::new(Conclusion::NoChange, format!("Nothing to change.\n\n{reason}")),
        Stop::NeedsInformation(questions) => Outcome {
            questions: Some(questions.clone()),
            ..Outcome::new(Conclusion::NoChange, format!("More information is needed.\n\n{questions}"))
        },
        Stop::Violations(violations) => Outcome {
            violations: violations.clone(),
            ..Outcome::new(Conclusion::Refused, format!("The patch is refused: {}.", guards::describe(violations)))
        },
        Stop::Parked => Outcome::new(
            Conclusion::Parked,
            "Somebody pushed to the branch after the patch was checked. Another run checks it on top of their work.",
        ),
        Stop::Failed(error) => Outcome::new(Conclusion::Failed, format!("The run failed: {error}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::review;

    #[test]
    fn only_a_pass_with_passing_checks_on_a_clean_tree_is_ready() {
        for answer in [Some("PASS"), Some("NEEDS_CHANGES"), Some("BLOCKED"), Some("maybe"), None] {
            for status in [CheckStatus::Passed, CheckStatus::Failed, CheckStatus::TimedOut] {
                for checked_tree in [Some("tree".to_owned()), None] {
                    let expected = answer == Some("PASS") && status == CheckStatus::Passed && checked_tree.is_some();
                    let progress = Progress {
                        review: answer.map(|answer| review::parse(&format!("## Verdict\n{answer}"))),
                        checks: vec![CheckResult { name: "test".into(), status, seconds: 0.0, output: String::new() }],
                        checked_tree,
                        ..Progress::default()
                    };
                    let outcome = progress.outcome(Some(TaskType::Feature));
                    assert_eq!(outcome.result == Conclusion::Ready, expected, "{progress:?}");
                    assert!(status == CheckStatus::Passed || outcome.verdict != Some(Verdict::Pass));
                }
            }
        }
    }
}
