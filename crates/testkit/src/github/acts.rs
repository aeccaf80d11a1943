//! What people and Actions do on GitHub. An act returns the webhook that it causes, for the test to deliver or lose.

use std::{collections::BTreeMap, time::Instant};

use serde_json::{Value, json};

use super::state::{Artifact, Ci, Issue, Pull, Run, State};
use crate::workflow::{self, Inputs, Workflow};

#[derive(Clone, Debug)]
pub struct Delivery {
    pub event: String,
    pub guid: String,
    pub payload: Value,
}

impl State {
    pub fn open_issue(&mut self, by: &str, title: &str, body: &str) -> u64 {
        let (number, now) = (self.issues.len() as u64 + 1, self.tick());
        let (title, body, author) =
            (title.to_owned(), (!body.is_empty()).then(|| body.to_owned()), Some(by.to_owned()));
        self.issues.insert(
            number,
            Issue { number, title, body, author, created_at: now, updated_at: now, ..Issue::default() },
        );
        number
    }

    pub fn opened(&mut self, issue: u64, by: &str) -> Delivery {
        self.issue_delivery("opened", issue, by, json!({}))
    }

    /// Adding a label that is there already makes a second event, as a client's retry can.
    pub fn label(&mut self, issue: u64, label: &str, by: &str) -> Delivery {
        self.issue(issue).labels.retain(|name| name != label);
        self.issue(issue).labels.push(label.to_owned());
        self.record_event(issue, "labeled", by, json!({"label": {"name": label, "color": "ededed"}}));
        self.issue_delivery("labeled", issue, by, json!({"label": self.label_json(label)}))
    }

    pub fn unlabel(&mut self, issue: u64, label: &str, by: &str) -> Delivery {
        self.issue(issue).labels.retain(|name| name != label);
        self.record_event(issue, "unlabeled", by, json!({"label": {"name": label, "color": "ededed"}}));
        self.issue_delivery("unlabeled", issue, by, json!({"label": self.label_json(label)}))
    }

    pub fn edit_body(&mut self, issue: u64, body: &str, by: &str) {
        let now = self.tick();
        let issue = self.issue(issue);
        (issue.body, issue.last_edit, issue.updated_at) = (Some(body.to_owned()), Some((now, by.to_owned())), now);
    }

    pub fn retitle(&mut self, issue: u64, title: &str, by: &str) {
        let from = std::mem::replace(&mut self.issue(issue).title, title.to_owned());
        self.record_event(issue, "renamed", by, json!({"rename": {"from": from, "to": title}}));
    }

    pub fn close(&mut self, issue: u64) {
        let commits = self.issue(issue).pull.clone().map(|pull| self.commits_of(&pull));
        let now = self.tick();
        let issue = self.issue(issue);
        (issue.closed, issue.closed_at, issue.updated_at) = (true, Some(now), now);
        if let Some(pull) = &mut issue.pull {
            pull.closed_at_commits = commits;
        }
    }

    pub fn open_pull(&mut self, by: &str, head: &str, base: &str, title: &str, body: &str) -> u64 {
        let number = self.open_issue(by, title, body);
        self.issue(number).pull = Some(Pull { head: head.to_owned(), base: base.to_owned(), ..Pull::default() });
        number
    }

    pub fn pull(&mut self, number: u64) -> &mut Pull {
        self.issue(number).pull.as_mut().unwrap()
    }

    pub fn close_by(&mut self, number: u64, by: &str) -> Delivery {
        self.close(number);
        self.issue_delivery("closed", number, by, json!({}))
    }

    /// Squashes, and leaves the branch. A closing keyword counts only on the default branch.
    pub fn merge(&mut self, number: u64, by: &str) -> Delivery {
        self.pull(number).merged = true;
        let delivery = self.close_by(number, by);
        let pull = self.pull(number).clone();
        let (base, head) = self.commits_of(&pull);
        let tree = self.repository.git(&["merge-tree", "--write-tree", &base, &head]);
        let squashed = self.repository.git(&["commit-tree", &tree, "-p", &base, "-m", "Squashed"]);
        self.repository.git(&["update-ref", &format!("refs/heads/{}", pull.base), &squashed]);
        let body = self.issue(number).body.clone().unwrap_or_default().to_lowercase();
        let is_named =
            |issue: &u64| ["closes", "fixes", "resolves"].iter().any(|word| body.contains(&format!("{word} #{issue}")));
        let closed: Vec<_> =
            self.issues.keys().copied().filter(is_named).filter(|_| pull.base == self.default_branch).collect();
        closed.into_iter().for_each(|issue| self.close(issue));
        delivery
    }

    /// On failure, the status and message of GitHub's answer.
    pub fn dispatch(&mut self, by: &str, branch: &str, inputs: Inputs) -> Result<u64, (u16, String)> {
        self.repository.file(&self.default_branch, workflow::PATH).ok_or((404, "Not Found".to_owned()))?;
        let head_sha = self.repository.head(branch).ok_or((422, format!("No ref found for: {branch}")))?;
        let workflow = Workflow::parse(&self.repository.file(&head_sha, workflow::PATH).unwrap());
        if let Some(message) = workflow.refusal(&inputs) {
            return Err((422, message));
        }
        let (id, created_at, title) = (self.next_id(), self.tick(), workflow.title(&inputs));
        let listed_from = Instant::now() + self.run_list_lag;
        self.runs.push(Run {
            id,
            title,
            inputs,
            actor: by.to_owned(),
            attempt: 1,
            conclusion: None,
            created_at,
            head_sha,
            listed_from,
            asked_to_cancel: false,
            ci: None,
        });
        Ok(id)
    }

    /// CI ends on the pull request's head, with `conclusion`.
    pub fn run_ci(&mut self, pull: u64, conclusion: &str, log: Option<&[u8]>) -> Delivery {
        let (id, created_at, branches) = (self.next_id(), self.tick(), self.pull(pull).clone());
        self.runs.push(Run {
            id,
            title: self.issues[&pull].title.clone(),
            inputs: Inputs::new(),
            actor: super::MAINTAINER.to_owned(),
            attempt: 1,
            conclusion: None,
            created_at,
            head_sha: self.commits_of(&branches).1,
            listed_from: Instant::now(),
            asked_to_cancel: false,
            ci: Some(Ci { pull, workflow: self.ci_workflow, log: log.map(Into::into) }),
        });
        self.complete_run(id, conclusion)
    }

    pub fn complete_run(&mut self, run: u64, conclusion: &str) -> Delivery {
        self.run(run).conclusion = Some(conclusion.to_owned());
        self.run_delivery(run, "completed")
    }

    /// The id stays, the attempt rises, and the artifacts of earlier attempts remain.
    pub fn rerun(&mut self, run: u64) -> Delivery {
        self.run(run).attempt += 1;
        self.run(run).conclusion = None;
        self.run_delivery(run, "in_progress")
    }

    pub fn upload_artifact(&mut self, run: u64, name: &str, files: BTreeMap<String, Vec<u8>>) -> u64 {
        assert!(
            !self.artifacts.iter().any(|artifact| artifact.run == run && artifact.name == name),
            "{name} exists already"
        );
        let id = self.next_id();
        self.artifacts.push(Artifact { id, run, name: name.to_owned(), files, expired: false });
        id
    }

    fn record_event(&mut self, issue: u64, kind: &str, by: &str, detail: Value) {
        let (id, now) = (self.next_id(), self.tick());
        let event = self.event_json(id, kind, by, now, detail);
        self.issue(issue).events.push(event);
        self.issue(issue).updated_at = now;
    }

    fn issue_delivery(&mut self, action: &str, issue: u64, by: &str, mut payload: Value) -> Delivery {
        if self.issues[&issue].pull.is_some() {
            (payload["number"], payload["pull_request"]) = (json!(issue), self.pull_json(&self.issues[&issue]));
            return self.delivery("pull_request", action, by, payload);
        }
        payload["issue"] = self.issue_json(&self.issues[&issue]);
        self.delivery("issues", action, by, payload)
    }

    fn run_delivery(&mut self, run: u64, action: &str) -> Delivery {
        let run = self.run(run).clone();
        let payload = json!({"workflow_run": self.run_json(&run), "workflow": null});
        self.delivery("workflow_run", action, &run.actor, payload)
    }

    pub(super) fn delivery(&mut self, event: &str, action: &str, sender: &str, mut payload: Value) -> Delivery {
        (payload["action"], payload["repository"], payload["sender"]) =
            (json!(action), self.repository_json(), self.user_json(sender));
        self.deliveries.push(Delivery {
            event: event.to_owned(),
            guid: format!("guid-{}", self.deliveries.len()),
            payload,
        });
        self.deliveries.last().unwrap().clone()
    }
}
