//! What Labelwright asks GitHub. `repository` is always `owner/name`.

use std::sync::Arc;

use http::Method;
use jiff::Timestamp;
use labelwright_core::{
    entities::{Access, Account, Comment, Edit, Issue, IssueEvent, PullRequest, Repository, Run},
    names,
};
use serde::Deserialize;
use serde_json::json;

use crate::{
    Error,
    transport::{Repeat, Transport},
};

#[derive(Clone)]
pub struct GitHub(pub(crate) Arc<Transport>);

#[derive(Debug, Deserialize)]
pub struct Artifact {
    pub id: u64,
    pub size_in_bytes: u64,
    pub expired: bool,
    name: String,
}

impl GitHub {
    /// A filtered list of runs stops here, however many more there are.
    pub const MAX_LISTED_RUNS: usize = 1_000;

    pub async fn repository(&self, repository: &str) -> Result<Repository, Error> {
        self.0.get(repository, "").await
    }

    /// Never cached, and never taken from `author_association`, which misses private members and admits readers.
    pub async fn access(&self, repository: &str, account: Option<&Account>) -> Result<Access, Error> {
        #[derive(Deserialize)]
        struct Permission {
            permission: String,
            role_name: Option<String>,
        }
        let Some(account) = account.filter(|account| !account.is_bot()) else {
            return Ok(Access::Unknown);
        };
        let login: String = form_urlencoded::byte_serialize(account.login.as_bytes()).collect();
        match self.0.get(repository, &format!("/collaborators/{login}/permission")).await {
            Ok(Permission { permission, .. }) if matches!(permission.as_str(), "admin" | "write") => Ok(Access::Write),
            Ok(Permission { permission, role_name }) => {
                Ok(Access::Less(role_name.filter(|role| !role.is_empty()).unwrap_or(permission)))
            }
            Err(error) if error.is_gone() => Ok(Access::Unknown),
            Err(error) => Err(error),
        }
    }

    /// The access of a sender and of an author, in one round.
    pub async fn access_of_both(
        &self,
        repository: &str,
        sender: Option<&Account>,
        author: Option<&Account>,
    ) -> Result<(Access, Access), Error> {
        if sender == author {
            return self.access(repository, sender).await.map(|access| (access.clone(), access));
        }
        tokio::try_join!(self.access(repository, sender), self.access(repository, author))
    }

    pub async fn issue(&self, repository: &str, issue: u64) -> Result<Issue, Error> {
        self.0.get(repository, &format!("/issues/{issue}")).await
    }

    /// Oldest first.
    pub async fn issue_events(&self, repository: &str, issue: u64) -> Result<Vec<IssueEvent>, Error> {
        let mut events = self.list::<IssueEvent>(repository, &format!("/issues/{issue}/events")).await?;
        events.sort_by_key(|event| event.created_at);
        Ok(events)
    }

    /// REST's `updated_at` also moves with labels and comments, so only GraphQL tells when the body changed.
    pub async fn last_body_edit(&self, repository: &str, issue: u64) -> Result<Option<Edit>, Error> {
        #[derive(Deserialize)]
        struct Data {
            repository: InRepository,
        }
        #[derive(Deserialize)]
        struct InRepository {
            issue: Edited,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Edited {
            last_edited_at: Option<Timestamp>,
            editor: Option<Editor>,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Editor {
            database_id: Option<u64>,
        }
        const QUERY: &str = "query($owner: String!, $name: String!, $number: Int!) { \
            repository(owner: $owner, name: $name) { \
            issue(number: $number) { lastEditedAt editor { ... on User { databaseId } } } } }";
        let (owner, name) = repository.split_once('/').unwrap_or_default();
        let data: Data =
            self.0.graphql(repository, QUERY, json!({"owner": owner, "name": name, "number": issue})).await?;
        let Edited { last_edited_at, editor } = data.repository.issue;
        Ok(last_edited_at.map(|at| Edit { at, by: editor.and_then(|editor| editor.database_id) }))
    }

    /// Oldest first.
    pub async fn comments(&self, repository: &str, issue: u64) -> Result<Vec<Comment>, Error> {
        self.list(repository, &format!("/issues/{issue}/comments")).await
    }

    pub async fn run(&self, repository: &str, run: u64) -> Result<Run, Error> {
        self.0.get(repository, &format!("/actions/runs/{run}")).await
    }

    /// The workflow's runs from the Unix second `since` on. A new run can be missing for some seconds.
    pub async fn runs_since(&self, repository: &str, since: i64) -> Result<Vec<Run>, Error> {
        #[derive(Deserialize)]
        struct Page {
            workflow_runs: Vec<Run>,
        }
        let created = format!(">={}", Timestamp::from_second(since).unwrap_or_default());
        let query = query(&[("event", "workflow_dispatch"), ("created", &created)]);
        let path = format!("/actions/workflows/{}/runs?{query}", names::WORKFLOW);
        Ok(self.0.pages::<Page>(repository, &path).await?.into_iter().flat_map(|page| page.workflow_runs).collect())
    }

    pub async fn artifact(&self, repository: &str, run: u64, name: &str) -> Result<Option<Artifact>, Error> {
        #[derive(Deserialize)]
        struct Page {
            artifacts: Vec<Artifact>,
        }
        let page: Page =
            self.0.get(repository, &format!("/actions/runs/{run}/artifacts?{}", query(&[("name", name)]))).await?;
        Ok(page.artifacts.into_iter().find(|artifact| artifact.name == name))
    }

    /// The artifact as a zip file of at most `limit` bytes.
    pub async fn download(&self, repository: &str, artifact: &Artifact, limit: usize) -> Result<Vec<u8>, Error> {
        let path = format!("/actions/artifacts/{}/zip", artifact.id);
        let answer = self.0.call(repository, Method::GET, &path, None, Repeat::Safe).await?;
        let url = answer.location().ok_or_else(|| Error::Unclear("it gave no address for the artifact".into()))?;
        self.0.download(url, limit).await
    }

    /// Open and closed pull requests from a branch of this repository, newest first.
    pub async fn pulls_from(&self, repository: &str, branch: &str) -> Result<Vec<PullRequest>, Error> {
        let (owner, _) = repository.split_once('/').unwrap_or_default();
        let query = query(&[("head", &format!("{owner}:{branch}")), ("state", "all")]);
        let mut pulls = self.list::<PullRequest>(repository, &format!("/pulls?{query}")).await?;
        pulls.retain(|pull| pull.head.branch == branch && pull.is_from_same_repository());
        pulls.sort_by_key(|pull| std::cmp::Reverse(pull.number));
        Ok(pulls)
    }

    pub async fn pull_files(&self, repository: &str, pull: u64) -> Result<Vec<String>, Error> {
        #[derive(Deserialize)]
        struct File {
            filename: String,
        }
        let files = self.list::<File>(repository, &format!("/pulls/{pull}/files")).await?;
        Ok(files.into_iter().map(|file| file.filename).collect())
    }

    /// The runner fetches no history, so it asks where two commits parted.
    pub async fn merge_base(&self, repository: &str, base: &str, head: &str) -> Result<String, Error> {
        #[derive(Deserialize)]
        struct Comparison {
            merge_base_commit: Commit,
        }
        #[derive(Deserialize)]
        struct Commit {
            sha: String,
        }
        let comparison: Comparison = self.0.get(repository, &format!("/compare/{base}...{head}?per_page=1")).await?;
        Ok(comparison.merge_base_commit.sha)
    }

    async fn list<T: serde::de::DeserializeOwned>(&self, repository: &str, path: &str) -> Result<Vec<T>, Error> {
        Ok(self.0.pages::<Vec<T>>(repository, path).await?.into_iter().flatten().collect())
    }
}

fn query(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}
