//! Every change that Labelwright can make through GitHub's API.

use std::sync::Arc;

use http::Method;
use labelwright_core::{
    dispatch::Inputs,
    entities::{Comment, Place, PullRequest},
    inline::InlineComment,
    names,
    state::RunRef,
    trigger::Said,
};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_json::json;

use crate::{
    Error,
    transport::{Repeat, Transport},
};

/// Not `Clone`: whoever holds it is the only way out of the process.
pub struct Writer(pub(crate) Arc<Transport>);

#[derive(Debug, PartialEq)]
pub enum Dispatched {
    Run(RunRef),
    /// Enterprise Server accepts a dispatch without naming its run.
    Unnamed,
}

#[derive(Serialize)]
pub struct NewPull<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub head: &'a str,
    pub base: &'a str,
    pub draft: bool,
}

#[derive(Serialize)]
pub struct Status<'a> {
    pub state: &'a str,
    pub context: &'a str,
    pub description: &'a str,
    pub target_url: &'a str,
}

pub struct NewReview<'a> {
    pub commit: &'a str,
    pub body: &'a str,
    pub comments: &'a [InlineComment],
}

impl Writer {
    /// There is no idempotency key, so after [`Error::Unclear`] look for the run before calling this again.
    pub async fn dispatch(
        &self,
        repository: &str,
        branch: &str,
        inputs: &Inputs,
        ask_for_run: bool,
    ) -> Result<Dispatched, Error> {
        #[derive(Deserialize)]
        struct Details {
            workflow_run_id: u64,
            html_url: String,
        }
        let mut body = json!({"ref": branch, "inputs": inputs});
        if ask_for_run {
            body["return_run_details"] = true.into();
        }
        let path = format!("/actions/workflows/{}/dispatches", names::WORKFLOW);
        let answer = self.0.call(repository, Method::POST, &path, Some(body), Repeat::Unsafe).await?;
        Ok(match answer.json() {
            Ok(Details { workflow_run_id, html_url }) => {
                Dispatched::Run(RunRef { id: workflow_run_id, attempt: 1, url: html_url })
            }
            Err(_) => Dispatched::Unnamed,
        })
    }

    pub async fn comment(&self, repository: &str, issue: u64, body: &str) -> Result<Comment, Error> {
        let path = format!("/issues/{issue}/comments");
        self.0.call(repository, Method::POST, &path, Some(json!({"body": body})), Repeat::Unsafe).await?.json()
    }

    pub async fn edit_comment(&self, repository: &str, comment: u64, body: &str) -> Result<(), Error> {
        self.patch(repository, &format!("/issues/comments/{comment}"), json!({"body": body})).await
    }

    pub async fn close_issue(&self, repository: &str, issue: u64) -> Result<(), Error> {
        self.patch(repository, &format!("/issues/{issue}"), json!({"state": "closed", "state_reason": "completed"}))
            .await
    }

    pub async fn close_pull(&self, repository: &str, pull: u64) -> Result<(), Error> {
        self.patch(repository, &format!("/pulls/{pull}"), json!({"state": "closed"})).await
    }

    pub async fn cancel_run(&self, repository: &str, run: u64) -> Result<(), Error> {
        match self.0.call(repository, Method::POST, &format!("/actions/runs/{run}/cancel"), None, Repeat::Safe).await {
            // It has ended already.
            Ok(_) | Err(Error::Refused { status: 409, .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Adds the eyes reaction, which REST offers for everything but a review.
    pub async fn acknowledge(&self, repository: &str, said: &Said) -> Result<(), Error> {
        const MUTATION: &str =
            "mutation($id: ID!) { addReaction(input: {subjectId: $id, content: EYES}) { clientMutationId } }";
        let path = match said.place {
            Place::Conversation => format!("/issues/comments/{}/reactions", said.id),
            Place::Inline => format!("/pulls/comments/{}/reactions", said.id),
            Place::Review => {
                return self.0.graphql::<IgnoredAny>(repository, MUTATION, json!({"id": said.node_id})).await.map(drop);
            }
        };
        self.0.call(repository, Method::POST, &path, Some(json!({"content": "eyes"})), Repeat::Safe).await.map(drop)
    }

    /// Always a review that only comments. Returns its address.
    pub async fn review(&self, repository: &str, pull: u64, review: &NewReview<'_>) -> Result<String, Error> {
        let inline = |comment: &InlineComment| json!({"path": comment.path, "line": comment.line, "side": "RIGHT", "body": comment.text});
        let comments: Vec<_> = review.comments.iter().map(inline).collect();
        let body = json!({"commit_id": review.commit, "event": "COMMENT", "body": review.body, "comments": comments});
        let answer = self
            .0
            .call(repository, Method::POST, &format!("/pulls/{pull}/reviews"), Some(body), Repeat::Unsafe)
            .await?;
        Ok(answer.json::<Comment>()?.html_url)
    }

    /// `thread` is the id of the thread's first comment.
    pub async fn reply(&self, repository: &str, pull: u64, thread: u64, body: &str) -> Result<(), Error> {
        let path = format!("/pulls/{pull}/comments/{thread}/replies");
        self.0.call(repository, Method::POST, &path, Some(json!({"body": body})), Repeat::Unsafe).await.map(drop)
    }

    /// Safe to repeat, as GitHub refuses a second pull request between the same branches.
    pub async fn open_pull(&self, repository: &str, pull: &NewPull<'_>) -> Result<PullRequest, Error> {
        self.0.call(repository, Method::POST, "/pulls", Some(json!(pull)), Repeat::Safe).await?.json()
    }

    pub async fn edit_pull(&self, repository: &str, pull: u64, title: &str, body: &str) -> Result<(), Error> {
        self.patch(repository, &format!("/pulls/{pull}"), json!({"title": title, "body": body})).await
    }

    /// REST can open a draft, but cannot change whether a pull request is one.
    pub async fn set_draft(&self, repository: &str, pull: &PullRequest, draft: bool) -> Result<(), Error> {
        let mutation = if draft { "convertPullRequestToDraft" } else { "markPullRequestReadyForReview" };
        let query =
            format!("mutation($id: ID!) {{ {mutation}(input: {{pullRequestId: $id}}) {{ clientMutationId }} }}");
        self.0.graphql::<IgnoredAny>(repository, &query, json!({"id": pull.node_id})).await.map(drop)
    }

    pub async fn set_status(&self, repository: &str, commit: &str, status: &Status<'_>) -> Result<(), Error> {
        self.0
            .call(repository, Method::POST, &format!("/statuses/{commit}"), Some(json!(status)), Repeat::Safe)
            .await
            .map(drop)
    }

    async fn patch(&self, repository: &str, path: &str, body: serde_json::Value) -> Result<(), Error> {
        self.0.call(repository, Method::PATCH, path, Some(body), Repeat::Safe).await.map(drop)
    }
}
