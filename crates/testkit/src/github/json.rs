//! The fake's objects in GitHub's shapes, with every field that the official description requires.

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    REPOSITORY,
    state::{ACCOUNTS, Artifact, Comment, Issue, Place, Push, Run, State},
};
use crate::workflow;

pub const REPOSITORY_ID: u64 = 4242;
const LONG_AGO: &str = "2026-01-01T00:00:00Z";

/// Adds each of the space-separated `names` with the same value.
fn fill(object: &mut Value, names: &str, value: Value) {
    names.split_whitespace().for_each(|name| object[name] = value.clone());
}

/// Adds `NAME_url` below `base` for each of the space-separated `names`.
fn links(object: &mut Value, base: &str, names: &str) {
    names.split_whitespace().for_each(|name| object[format!("{name}_url")] = json!(format!("{base}/{name}")));
}

impl State {
    pub(super) fn api(&self, path: &str) -> String {
        format!("{}/repos/{REPOSITORY}{path}", self.url)
    }

    pub(super) fn web(&self, path: &str) -> String {
        format!("{}/{REPOSITORY}{path}", self.url)
    }

    pub(super) fn user_json(&self, login: &str) -> Value {
        let place = ACCOUNTS.iter().position(|account| account.0 == login);
        let url = format!("{}/users/{}", self.url, login.replace("[bot]", "%5Bbot%5D"));
        let mut user = json!({
            "login": login, "id": place.map_or(99, |place| place + 100), "node_id": format!("U_{login}"), "url": url,
            "type": place.map_or("Organization", |place| ACCOUNTS[place].1), "site_admin": false, "gravatar_id": "",
        });
        links(
            &mut user,
            &url,
            "avatar events followers following gists html organizations received_events repos starred subscriptions",
        );
        user
    }

    fn authored(&self, object: &mut Value, author: Option<&str>) {
        let association = ACCOUNTS.iter().find(|account| Some(account.0) == author).map_or("NONE", |account| account.3);
        (object["user"], object["author_association"]) =
            (json!(author.map(|login| self.user_json(login))), json!(association));
    }

    pub(super) fn repository_json(&self) -> Value {
        let mut repository = json!({
            "id": REPOSITORY_ID, "node_id": "R_1", "name": "widget", "full_name": REPOSITORY, "owner": self.user_json("acme"),
            "private": true, "default_branch": self.default_branch, "url": self.api(""), "html_url": self.web(""),
        });
        let urls = "archive assignees blobs branches collaborators comments commits compare contents contributors deployments \
                    downloads events forks git_commits git_refs git_tags hooks issue_comment issue_events issues keys labels \
                    languages merges milestones notifications pulls releases stargazers statuses subscribers subscription tags \
                    teams trees clone git ssh svn";
        links(&mut repository, &self.api(""), urls);
        fill(&mut repository, "description homepage language license mirror_url", Value::Null);
        fill(
            &mut repository,
            "archived disabled has_downloads has_projects has_wiki has_pages has_discussions",
            json!(false),
        );
        (repository["topics"], repository["visibility"]) = (json!([]), json!("private"));
        repository["fork"] = json!(self.is_itself_a_fork);
        fill(&mut repository, "has_issues", json!(true));
        let counts = "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count network_count \
                      subscribers_count";
        fill(&mut repository, counts, json!(0));
        fill(&mut repository, "created_at updated_at pushed_at", json!(LONG_AGO));
        repository
    }

    pub(super) fn label_json(&self, name: &str) -> Value {
        let mut label = json!({"id": 1, "node_id": "L_1", "url": self.api("/labels/1"), "name": name, "color": "ededed", "default": false});
        label["description"] = json!("");
        fill(&mut label, "archived_at archived_by", Value::Null);
        label
    }

    fn reactions_json(&self) -> Value {
        let mut reactions = json!({"url": self.api("/reactions")});
        fill(&mut reactions, "total_count +1 -1 laugh confused heart hooray eyes rocket", json!(0));
        reactions
    }

    pub(super) fn issue_json(&self, issue: &Issue) -> Value {
        let url = self.api(&format!("/issues/{}", issue.number));
        let mut json = json!({
            "id": 5000 + issue.number, "node_id": format!("I_{}", issue.number), "number": issue.number, "url": url,
            "html_url": self.web(&format!("/issues/{}", issue.number)), "title": issue.title, "body": issue.body,
            "state": if issue.closed { "closed" } else { "open" }, "locked": false, "assignees": [],
            "labels": issue.labels.iter().map(|name| self.label_json(name)).collect::<Vec<_>>(),
            "comments": self.comments.iter().filter(|comment| comment.issue == issue.number).count(),
            "created_at": issue.created_at, "updated_at": issue.updated_at, "closed_at": issue.closed_at.filter(|_| issue.closed),
            "reactions": self.reactions_json(),
        });
        self.authored(&mut json, issue.author.as_deref());
        links(&mut json, &url, "comments events labels repository");
        fill(&mut json, "assignee milestone active_lock_reason", Value::Null);
        if issue.pull.is_some() {
            json["pull_request"] = json!({"url": url});
            links(&mut json["pull_request"], &url, "diff html patch");
        }
        json
    }

    pub(super) fn pull_json(&self, issue: &Issue) -> Value {
        let pull = issue.pull.as_ref().unwrap();
        let (base_sha, head_sha) = self.commits_of(pull);
        let end = |branch: &str, sha: String| json!({"label": format!("acme:{branch}"), "ref": branch, "sha": sha, "user": self.user_json("acme"), "repo": self.repository_json()});
        let url = self.api(&format!("/pulls/{}", issue.number));
        let mut json = self.issue_json(issue);
        json.as_object_mut().unwrap().retain(|name, _| !matches!(name.as_str(), "pull_request" | "reactions"));
        (json["url"], json["html_url"]) = (json!(url), json!(self.web(&format!("/pull/{}", issue.number))));
        (json["node_id"], json["draft"]) = (json!(format!("PR_{}", issue.number)), json!(pull.draft));
        (json["base"], json["head"]) = (end(&pull.base, base_sha), end(&pull.head, head_sha));
        (json["merged"], json["merged_at"]) = (json!(pull.merged), json!(pull.merged.then_some(issue.updated_at)));
        if pull.from_fork {
            (json["head"]["repo"]["id"], json["head"]["repo"]["fork"]) = (json!(REPOSITORY_ID + 1), json!(true));
        }
        if pull.fork_is_deleted {
            json["head"]["repo"] = Value::Null;
        }
        links(&mut json, &url, "commits diff issue patch review_comment review_comments statuses");
        fill(
            &mut json["_links"],
            "comments commits statuses html issue review_comments review_comment self",
            json!({"href": url}),
        );
        fill(&mut json, "requested_reviewers requested_teams", json!([]));
        fill(&mut json, "merge_commit_sha auto_merge mergeable merged_by", Value::Null);
        fill(&mut json, "additions deletions changed_files commits review_comments", json!(0));
        (json["mergeable_state"], json["maintainer_can_modify"]) = (json!("unknown"), json!(false));
        json
    }

    pub(super) fn comment_url(&self, comment: &Comment) -> String {
        self.web(&format!("/issues/{}#issuecomment-{}", comment.issue, comment.id))
    }

    pub(super) fn comment_json(&self, comment: &Comment) -> Value {
        let url = self.api(&format!("/issues/comments/{}", comment.id));
        let mut json = json!({"id": comment.id, "node_id": format!("C_{}", comment.id), "html_url": self.comment_url(comment), "body": comment.body});
        self.authored(&mut json, comment.author.as_deref());
        if let Some(pull) = self.issues[&comment.issue].pull.as_ref().filter(|_| comment.place != Place::Conversation) {
            json["commit_id"] = json!(self.commits_of(pull).1);
            links(&mut json, &url, "pull_request");
            fill(&mut json["_links"], "html pull_request", json!({"href": url}));
        }
        match &comment.place {
            Place::Review { .. } => {
                (json["state"], json["submitted_at"]) = (json!("commented"), json!(comment.created_at));
                return json;
            }
            Place::Conversation => (json["issue_url"], json["performed_via_github_app"]) = (json!(url), Value::Null),
            Place::Inline { path, lines, .. } => {
                (json["path"], json["diff_hunk"], json["side"]) = (json!(path), json!("@@"), json!("RIGHT"));
                (json["original_commit_id"], json["_links"]["self"]) =
                    (json["commit_id"].clone(), json!({"href": url}));
                fill(&mut json, "line original_line position original_position pull_request_review_id", json!(lines.1));
                fill(&mut json, "start_line original_start_line", json!((lines.0 != lines.1).then_some(lines.0)));
                json["start_side"] = json!("RIGHT");
            }
        }
        (json["url"], json["reactions"]) = (json!(url), self.reactions_json());
        (json["created_at"], json["updated_at"]) =
            (json!(comment.created_at), json!(comment.edited_at.unwrap_or(comment.created_at)));
        json
    }

    pub(super) fn reaction_json(&self, by: &str) -> Value {
        json!({"id": 1, "node_id": "RE_1", "user": self.user_json(by), "content": "eyes", "created_at": LONG_AGO})
    }

    pub(super) fn branch_json(&self, name: &str, commit: &str) -> Value {
        let mut json = json!({"name": name, "commit": self.commit_json(commit), "protection": {}, "protection_url": self.api("/protection")});
        json["protected"] = json!(self.protected_branches.iter().any(|branch| branch == name));
        fill(&mut json["_links"], "html self", json!(self.api("/branches")));
        json
    }

    /// GitHub breaks its base64 into lines.
    pub(super) fn content_json(&self, path: &str, text: &str) -> Value {
        let lines: String = text.as_bytes().chunks(45).map(|chunk| BASE64_STANDARD.encode(chunk) + "\n").collect();
        let mut json = json!({"type": "file", "encoding": "base64", "content": lines, "size": text.len(), "sha": "", "url": self.api("/contents")});
        fill(&mut json, "name path", json!(path));
        links(&mut json, &self.api("/contents"), "git html download");
        fill(&mut json["_links"], "git html self", json!(self.api("/contents")));
        json
    }

    pub(super) fn push_json(&self, push: &Push) -> Value {
        json!({
            "id": 1, "node_id": "P_1", "before": push.before, "after": push.after, "ref": format!("refs/heads/{}", push.branch),
            "timestamp": push.at, "activity_type": "push", "actor": null,
        })
    }

    pub(super) fn job_json(&self, run: &Run) -> Value {
        let step = |number: u32, name: &str, conclusion: Option<&str>| json!({"number": number, "name": name, "status": "completed", "conclusion": conclusion});
        let mut json = json!({
            "id": run.id, "run_id": run.id, "node_id": "J_1", "name": "build", "head_sha": run.head_sha, "status": "completed",
            "conclusion": run.conclusion, "labels": [], "url": self.api("/actions/jobs"),
            "steps": [step(1, "Set up job", Some("success")), step(2, "Run the tests", run.conclusion.as_deref())],
        });
        links(&mut json, &self.api("/actions/jobs"), "run html check_run");
        fill(&mut json, "created_at started_at completed_at", json!(run.created_at));
        fill(
            &mut json,
            "workflow_name head_branch runner_id runner_name runner_group_id runner_group_name",
            Value::Null,
        );
        json
    }

    pub(super) fn event_json(&self, id: u64, kind: &str, by: &str, at: Timestamp, mut event: Value) -> Value {
        (event["id"], event["node_id"], event["url"]) =
            (json!(id), json!(format!("E_{id}")), json!(self.api(&format!("/issues/events/{id}"))));
        (event["event"], event["actor"], event["created_at"]) = (json!(kind), self.user_json(by), json!(at));
        fill(&mut event, "commit_id commit_url performed_via_github_app", Value::Null);
        event
    }

    pub(super) fn run_json(&self, run: &Run) -> Value {
        let url = self.api(&format!("/actions/runs/{}", run.id));
        let person = json!({"name": "maintainer", "email": "maintainer@example.com"});
        let mut json = json!({
            "id": run.id, "node_id": format!("WFR_{}", run.id), "name": run.title, "display_title": run.title, "url": url,
            "html_url": self.web(&format!("/actions/runs/{}", run.id)), "event": "workflow_dispatch", "path": workflow::PATH,
            "status": if run.conclusion.is_some() { "completed" } else { "in_progress" }, "conclusion": run.conclusion,
            "run_attempt": run.attempt, "head_branch": self.default_branch, "head_sha": run.head_sha, "pull_requests": [],
            "head_commit": {"id": run.head_sha, "tree_id": "", "message": "", "timestamp": LONG_AGO, "author": person, "committer": person},
            "check_suite_node_id": "CS_1", "previous_attempt_url": null,
        });
        fill(&mut json, "actor triggering_actor", self.user_json(&run.actor));
        fill(&mut json, "repository head_repository", self.repository_json());
        fill(&mut json, "created_at updated_at run_started_at", json!(run.created_at));
        fill(&mut json, "run_number workflow_id check_suite_id", json!(1));
        links(&mut json, &url, "artifacts cancel check_suite jobs logs rerun workflow");
        if let Some(ci) = &run.ci {
            let (pull, repository) =
                (self.pull_json(&self.issues[&ci.pull]), json!({"id": REPOSITORY_ID, "url": url, "name": "widget"}));
            let end = |end: &str| json!({"ref": pull[end]["ref"], "sha": pull[end]["sha"], "repo": repository});
            (json["event"], json["path"]) =
                (json!("pull_request"), json!(format!(".github/workflows/{}", ci.workflow)));
            (json["head_branch"], json["head_repository"]) =
                (pull["head"]["ref"].clone(), pull["head"]["repo"].clone());
            json["pull_requests"] =
                json!([{"id": 1, "number": ci.pull, "url": url, "head": end("head"), "base": end("base")}]);
        }
        json
    }

    pub(super) fn artifact_json(&self, artifact: &Artifact) -> Value {
        let url = self.api(&format!("/actions/artifacts/{}", artifact.id));
        let mut json = json!({
            "id": artifact.id, "node_id": "A_1", "name": artifact.name, "url": url, "archive_download_url": format!("{url}/zip"),
            "size_in_bytes": artifact.files.values().map(Vec::len).sum::<usize>(), "expired": artifact.expired,
        });
        fill(&mut json, "created_at updated_at expires_at", json!(LONG_AGO));
        json
    }

    pub(super) fn file_json(&self, path: &str) -> Value {
        let mut file = json!({"filename": path, "status": "modified", "sha": null});
        fill(&mut file, "additions deletions changes", json!(0));
        links(&mut file, &self.api(""), "blob contents raw");
        file
    }

    fn commit_json(&self, sha: &str) -> Value {
        let url = self.api(&format!("/commits/{sha}"));
        let mut commit = json!({"url": url, "sha": sha, "node_id": "C_1", "parents": []});
        commit["commit"] = json!({"url": url, "message": "", "comment_count": 0, "tree": {"sha": sha, "url": url}});
        fill(&mut commit["commit"], "author committer", Value::Null);
        fill(&mut commit, "author committer", Value::Null);
        links(&mut commit, &url, "html comments");
        commit
    }

    pub(super) fn comparison_json(&self, base: &str, merge_base: &str) -> Value {
        let mut json = json!({"url": self.api("/compare"), "base_commit": self.commit_json(base), "merge_base_commit": self.commit_json(merge_base)});
        (json["status"], json["commits"]) = (json!("diverged"), json!([]));
        fill(&mut json, "ahead_by behind_by total_commits", json!(0));
        links(&mut json, &self.api("/compare"), "html permalink diff patch");
        json
    }

    pub(super) fn status_json(&self, mut status: Value, by: &str) -> Value {
        (status["id"], status["node_id"], status["url"]) = (json!(1), json!("S_1"), json!(self.api("/statuses/1")));
        (status["creator"], status["avatar_url"]) = (self.user_json(by), Value::Null);
        fill(&mut status, "created_at updated_at", json!(LONG_AGO));
        status
    }

    pub(super) fn installation_json(&self) -> Value {
        let mut json = json!({
            "id": 1, "app_id": super::APP_ID, "app_slug": "labelwright", "target_id": 99, "target_type": "Organization",
            "repository_selection": "selected", "events": [], "permissions": {},
        });
        fill(&mut json, "account single_file_name suspended_by suspended_at", Value::Null);
        fill(&mut json, "created_at updated_at", json!(LONG_AGO));
        links(&mut json, &self.url, "access_tokens html repositories");
        json
    }
}
