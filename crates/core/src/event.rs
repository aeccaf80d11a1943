//! Reads a verified webhook delivery and decides whether it may matter.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    dispatch::{LABEL_SLACK, RequestId},
    entities::{Account, Issue, Label, PullRequest, Repository, Run},
    gates::{self, Finding, Gate},
    labels, names,
};

/// A delivery that must be stored and acted on.
#[derive(Debug)]
pub enum Event {
    Labelled(Box<Labelled>),
    RunChanged { request: RequestId },
    Merged(Merge),
}

/// `ai:ready` was added. This is the issue as it stood then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Labelled {
    pub repository: Repository,
    pub issue: Issue,
    pub sender: Option<Account>,
}

impl Labelled {
    pub fn request_id(&self) -> RequestId {
        // The payload has no event id or time. Labelling an issue updates it, so this is the nearest thing.
        RequestId { repository: self.repository.id, issue: self.issue.number, at: self.issue.updated_at.as_second() }
    }

    /// Whether `other` asks for the same thing within moments, as it does when a client adds the label twice.
    pub fn may_be_repeated_by(&self, other: &Self) -> bool {
        let stance = |issue: &Issue| (issue.is_closed(), labels::veto(&issue.labels));
        (self.request_id().at - other.request_id().at).abs() <= LABEL_SLACK
            && (&self.sender, &self.issue.title, &self.issue.body)
                == (&other.sender, &other.issue.title, &other.issue.body)
            && stance(&self.issue) == stance(&other.issue)
    }
}

/// A pull request from an issue's work branch was merged.
#[derive(Debug)]
pub struct Merge {
    pub repository: Repository,
    pub pull: u64,
    pub issue: u64,
}

/// Only [`Merge::implemented`] builds one, so holding it proves that the issue may be closed.
#[derive(Debug)]
pub struct Implemented<'a>(&'a Merge);

impl Merge {
    /// A pull request that holds nothing but a plan leaves its issue open.
    pub fn implemented(&self, changed_files: &[String]) -> Option<Implemented<'_>> {
        changed_files.iter().any(|path| names::is_implementation(path)).then_some(Implemented(self))
    }
}

impl Implemented<'_> {
    pub fn merge(&self) -> &Merge {
        self.0
    }
}

#[derive(Debug)]
pub enum Screened {
    Matters(Event),
    /// A gate turned it away on the payload alone.
    Stopped(Finding),
    Irrelevant,
}

/// The message names the field but never quotes the payload, since it is logged and sent back.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(String);

pub fn screen(event: &str, json: &str, is_allowed: impl Fn(&str) -> bool) -> Result<Screened, Malformed> {
    #[derive(Deserialize)]
    struct Head {
        action: String,
        repository: Name,
    }
    #[derive(Deserialize)]
    struct Name {
        full_name: String,
    }

    if !matches!(event, "issues" | "issue_comment" | "pull_request" | "workflow_run") {
        return Ok(Screened::Irrelevant);
    }
    let Head { action, repository } = parse(json)?;
    let repository = gates::repository(&repository.full_name, is_allowed(&repository.full_name));
    if !repository.passed {
        return Ok(Screened::Stopped(repository));
    }
    match (event, action.as_str()) {
        ("issues", "labeled") => labelled(json),
        ("issue_comment", "created") => commented(json),
        ("pull_request", "closed") => closed(json),
        ("workflow_run", "requested" | "in_progress" | "completed") => run_changed(json),
        _ => Ok(Screened::Irrelevant),
    }
}

fn labelled(json: &str) -> Result<Screened, Malformed> {
    #[derive(Deserialize)]
    struct Payload {
        label: Option<Label>,
        repository: Repository,
        issue: Issue,
        sender: Option<Account>,
    }
    let Payload { label, repository, mut issue, sender } = parse(json)?;
    // Each added label has its own delivery. Looking at the whole list would start a run for every one.
    let Some(label) = label.filter(|label| label.is(labels::READY)) else {
        return Ok(Screened::Stopped(Finding::failed(Gate::Label, "the added label is not `ai:ready`")));
    };
    if !labels::has(&issue.labels, labels::READY) {
        issue.labels.push(label);
    }
    Ok(Screened::Matters(Event::Labelled(Box::new(Labelled { repository, issue, sender }))))
}

fn commented(json: &str) -> Result<Screened, Malformed> {
    #[derive(Deserialize)]
    struct Payload {
        comment: Body,
        sender: Option<Account>,
    }
    #[derive(Deserialize)]
    struct Body {
        body: Option<String>,
    }
    let Payload { comment, sender } = parse(json)?;
    let finding = gates::bot(sender.as_ref(), comment.body.as_deref());
    Ok(if finding.passed { Screened::Irrelevant } else { Screened::Stopped(finding) })
}

fn closed(json: &str) -> Result<Screened, Malformed> {
    #[derive(Deserialize)]
    struct Payload {
        repository: Repository,
        pull_request: PullRequest,
    }
    let Payload { repository, pull_request: pull } = parse(json)?;
    Ok(match names::issue_of_branch(&pull.head.branch) {
        Some(issue) if pull.merged_at.is_some() && pull.is_from_same_repository() => {
            Screened::Matters(Event::Merged(Merge { repository, pull: pull.number, issue }))
        }
        _ => Screened::Irrelevant,
    })
}

fn run_changed(json: &str) -> Result<Screened, Malformed> {
    #[derive(Deserialize)]
    struct Payload {
        workflow_run: Run,
    }
    let Payload { workflow_run } = parse(json)?;
    Ok(match RequestId::of_run(&workflow_run) {
        Some(request) => Screened::Matters(Event::RunChanged { request }),
        None => Screened::Irrelevant,
    })
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T, Malformed> {
    // Tracking the path is slow, so only a failure pays for it.
    serde_json::from_str(json).map_err(|error| {
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        let path = tracked.err().map(|error| error.path().to_string()).filter(|path| path != ".");
        let message = error.to_string();
        let missing = message.strip_prefix("missing field `").and_then(|rest| rest.split('`').next());
        Malformed(match (error.is_data(), path, missing) {
            (false, ..) => format!("the body is not JSON (line {}, column {})", error.line(), error.column()),
            (_, Some(path), Some(field)) => format!("field `{path}.{field}` is missing"),
            (_, None, Some(field)) => format!("field `{field}` is missing"),
            (_, Some(path), None) => format!("field `{path}` has the wrong type or value"),
            (_, None, None) => "the body is not a JSON object".to_owned(),
        })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn payload() -> Value {
        json!({
            "action": "labeled",
            "label": {"name": "AI:Ready"},
            "repository": {"id": 1, "full_name": "acme/widget", "default_branch": "main"},
            "issue": {"number": 7, "title": "t", "body": null, "user": null, "updated_at": "2027-01-01T00:00:00Z"},
            "sender": {"id": 2, "login": "maintainer"},
        })
    }

    #[test]
    fn the_added_label_counts_even_when_the_list_lacks_it() {
        let Ok(Screened::Matters(Event::Labelled(labelled))) = screen("issues", &payload().to_string(), |_| true)
        else {
            panic!("not a request");
        };
        assert!(labels::has(&labelled.issue.labels, labels::READY));
        assert_eq!(labelled.request_id().to_string(), "label-1-7-1798761600");
    }

    #[test]
    fn an_error_names_the_field_without_quoting_the_payload() {
        let error = |payload: String| screen("issues", &payload, |_| true).unwrap_err().to_string();
        let mut wrong = payload();
        wrong["issue"]["number"] = json!("private words");
        assert_eq!(error(wrong.to_string()), "field `issue.number` has the wrong type or value");
        wrong["issue"] = json!({"number": 7});
        assert_eq!(error(wrong.to_string()), "field `issue.title` is missing");
        assert_eq!(error("{}".into()), "field `action` is missing");
        assert_eq!(error("{\"action\":".into()), "the body is not JSON (line 1, column 10)");
    }
}
