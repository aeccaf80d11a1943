//! Reads a verified webhook delivery and decides whether it may matter.

use jiff::Timestamp;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{
    ci::Ci,
    command,
    entities::{Account, Issue, Label, Location, Place, PullLink, PullRequest, Repository, RepositoryId, Run},
    gates::{self, Finding, Gate},
    labels, names,
    request_id::RequestId,
    trigger::{Act, Cause, Said, Trigger, Withdrawal},
};

/// A delivery that must be stored and acted on.
#[derive(Debug)]
pub enum Event {
    Triggered(Vec<Trigger>),
    Withdrawn(Withdrawal),
    RunChanged { request: RequestId },
    Merged(Merge, Withdrawal),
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

    let known = [
        "issues",
        "issue_comment",
        "pull_request",
        "pull_request_review",
        "pull_request_review_comment",
        "workflow_run",
    ];
    if !known.contains(&event) {
        return Ok(Screened::Irrelevant);
    }
    let Head { action, repository } = parse(json)?;
    let repository = gates::repository(&repository.full_name, is_allowed(&repository.full_name));
    if !repository.passed {
        return Ok(Screened::Stopped(repository));
    }
    match (event, action.as_str()) {
        ("issues" | "pull_request", "labeled") => label_changed(json, true),
        ("issues", "unlabeled") => label_changed(json, false),
        ("issues", "closed") => parse::<Conversation>(json)?
            .withdrawal(Act::Closed)
            .map(|closed| Screened::Matters(Event::Withdrawn(closed))),
        ("pull_request", "closed") => pull_closed(json),
        ("issue_comment", "created") => commented(json, Place::Conversation),
        ("pull_request_review", "submitted") => commented(json, Place::Review),
        ("pull_request_review_comment", "created") => commented(json, Place::Inline),
        ("workflow_run", "requested" | "in_progress" | "completed") => run_changed(json),
        _ => Ok(Screened::Irrelevant),
    }
}

/// What every delivery about an issue or a pull request has.
#[derive(Deserialize)]
struct Conversation {
    repository: Repository,
    issue: Option<Issue>,
    pull_request: Option<PullRequest>,
    sender: Option<Account>,
    label: Option<Label>,
}

impl Conversation {
    fn issue(&self) -> Result<Issue, Malformed> {
        let pull = self.pull_request.as_ref().map(PullRequest::as_issue);
        self.issue.clone().or(pull).ok_or_else(|| Malformed("field `issue` is missing".into()))
    }

    fn withdrawal(&self, act: Act) -> Result<Withdrawal, Malformed> {
        let issue = self.issue()?;
        let local = self.pull_request.as_ref().filter(|pull| pull.is_from_same_repository());
        let branch = local.map(|pull| pull.head.branch.clone());
        Ok(Withdrawal {
            repository: self.repository.id,
            issue: issue.number,
            branch,
            at: issue.updated_at.as_second(),
            act,
        })
    }

    fn triggered(self, issue: Issue, cause: Cause, at: Timestamp) -> Screened {
        let Self { repository, sender, .. } = self;
        Screened::Matters(Event::Triggered(vec![Trigger {
            repository,
            issue,
            sender,
            cause,
            at: at.as_second(),
            after: None,
        }]))
    }
}

/// Each label has its own delivery. Looking at the whole list would start a run for every one.
fn label_changed(json: &str, added: bool) -> Result<Screened, Malformed> {
    let conversation: Conversation = parse(json)?;
    let (mut issue, changed) = (conversation.issue()?, conversation.label.as_slice());
    let act = match (added, labels::has(changed, labels::READY) && !issue.is_pull(), labels::veto(changed)) {
        (true, true, _) => {
            issue.labels.extend_from_slice(changed);
            // The payload has no id or time for the event. Labelling an issue updates it, so that is the nearest thing.
            let at = issue.updated_at;
            return Ok(conversation.triggered(issue, Cause::Label, at));
        }
        (false, true, _) => Act::Unlabelled,
        (true, _, Some(veto)) => Act::Vetoed(veto),
        _ => {
            return Ok(Screened::Stopped(Finding::failed(
                Gate::Label,
                "this change of label starts and stops nothing",
            )));
        }
    };
    Ok(Screened::Matters(Event::Withdrawn(conversation.withdrawal(act)?)))
}

fn commented(json: &str, place: Place) -> Result<Screened, Malformed> {
    #[derive(Deserialize)]
    struct Payload {
        comment: Option<Text>,
        review: Option<Text>,
    }
    #[derive(Deserialize)]
    struct Text {
        id: u64,
        #[serde(default)]
        node_id: String,
        body: Option<String>,
        #[serde(alias = "submitted_at")]
        created_at: Option<Timestamp>,
        #[serde(flatten)]
        location: Option<Location>,
    }
    let (Payload { comment, review }, conversation) = (parse(json)?, parse::<Conversation>(json)?);
    let text = comment.or(review).ok_or_else(|| Malformed("field `comment` is missing".into()))?;
    let finding = gates::bot(conversation.sender.as_ref(), text.body.as_deref());
    if !finding.passed {
        return Ok(Screened::Stopped(finding));
    }
    let issue = conversation.issue()?;
    let Some(reading) = command::read(&text.body.unwrap_or_default(), issue.is_pull()) else {
        return Ok(Screened::Irrelevant);
    };
    let at = text.created_at.unwrap_or(issue.updated_at);
    Ok(conversation.triggered(
        issue,
        Cause::Comment(Said { place, id: text.id, node_id: text.node_id, reading, location: text.location }),
        at,
    ))
}

fn pull_closed(json: &str) -> Result<Screened, Malformed> {
    let conversation: Conversation = parse(json)?;
    let closed = conversation.withdrawal(Act::Closed)?;
    let merged = conversation.pull_request.filter(|pull| pull.merged_at.is_some());
    Ok(Screened::Matters(match merged.and_then(|pull| Some((pull.number, pull.issue_to_close()?))) {
        Some((pull, issue)) => Event::Merged(Merge { repository: conversation.repository, pull, issue }, closed),
        None => Event::Withdrawn(closed),
    }))
}

fn run_changed(json: &str) -> Result<Screened, Malformed> {
    #[derive(Deserialize)]
    struct Payload<R> {
        repository: Repository,
        workflow_run: R,
    }
    #[derive(Deserialize)]
    struct Origin {
        head_repository: Option<RepositoryId>,
        pull_requests: Option<Vec<Option<Numbered>>>,
    }
    #[derive(Deserialize)]
    struct Numbered {
        number: u64,
        base: Base,
    }
    #[derive(Deserialize)]
    struct Base {
        repo: RepositoryId,
    }
    let Payload::<Run> { repository, workflow_run: run } = parse(json)?;
    let held = match (Ci::of_run(&run), RequestId::of_run(&run)) {
        (Ci::Failed, _) => false,
        (Ci::Held, _) => true,
        (_, Some(request)) => return Ok(Screened::Matters(Event::RunChanged { request })),
        (_, None) => return Ok(Screened::Irrelevant),
    };
    let Origin { head_repository, pull_requests } = parse::<Payload<Origin>>(json)?.workflow_run;
    // The list can also hold pull requests from this branch into a fork.
    let is_local =
        |pull: &Numbered| pull.base.repo.id == repository.id && head_repository.as_ref() == Some(&pull.base.repo);
    let trigger = |pull: Numbered| Trigger {
        repository: repository.clone(),
        issue: Issue { number: pull.number, pull_request: Some(PullLink {}), ..Issue::default() },
        sender: None,
        cause: Cause::Ci { commit: run.head_sha.clone(), held },
        at: run.created_at.as_second(),
        after: None,
    };
    let triggers: Vec<_> = pull_requests.into_iter().flatten().flatten().filter(is_local).map(trigger).collect();
    Ok(if triggers.is_empty() { Screened::Irrelevant } else { Screened::Matters(Event::Triggered(triggers)) })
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
        let Ok(Screened::Matters(Event::Triggered(triggers))) = screen("issues", &payload().to_string(), |_| true)
        else {
            panic!("not a request");
        };
        assert!(labels::has(&triggers[0].issue.labels, labels::READY));
        assert_eq!(triggers[0].request_id().to_string(), "label-1-7-1798761600");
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
