//! What Labelwright asks GitHub. `repository` is always `owner/name`.

use std::sync::Arc;

use jiff::Timestamp;
use labelwright_core::entities::{Access, Account, Comment, Edit, Issue, IssueEvent, Repository};
use serde::Deserialize;
use serde_json::json;

use crate::{Error, transport::Transport};

#[derive(Clone)]
pub struct GitHub(pub(crate) Arc<Transport>);

impl GitHub {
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
        let fields = "... on Comment { lastEditedAt editor { ... on User { databaseId } } }";
        let Edited { last_edited_at, editor } = self.about(repository, issue, fields, None).await?;
        Ok(last_edited_at.map(|at| Edit { at, by: editor.and_then(|editor| editor.database_id) }))
    }

    /// Oldest first.
    pub async fn comments(&self, repository: &str, issue: u64) -> Result<Vec<Comment>, Error> {
        self.list(repository, &format!("/issues/{issue}/comments")).await
    }

    /// The branch's head at the time `at`, if it has been pushed to since.
    pub async fn head_before(&self, repository: &str, branch: &str, at: Timestamp) -> Result<Option<String>, Error> {
        #[derive(Deserialize)]
        struct Push {
            before: String,
            timestamp: Timestamp,
        }
        let query = query(&[("ref", &format!("refs/heads/{branch}")), ("direction", "desc"), ("per_page", "100")]);
        let pushes: Vec<Push> = self.0.get(repository, &format!("/activity?{query}")).await?;
        Ok(pushes.into_iter().take_while(|push| push.timestamp > at).last().map(|push| push.before))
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

    /// Asks GraphQL for `fields` of an issue or a pull request. They may use the variable `$after`.
    pub(crate) async fn about<T: serde::de::DeserializeOwned>(
        &self,
        repository: &str,
        number: u64,
        fields: &str,
        after: Option<&str>,
    ) -> Result<T, Error> {
        #[derive(Deserialize)]
        struct Data<T> {
            repository: Subject<T>,
        }
        #[derive(Deserialize)]
        struct Subject<T> {
            subject: T,
        }
        // A variable that is declared must be used.
        let cursor = if fields.contains("$after") { ", $after: String" } else { "" };
        let query = format!(
            "query($owner: String!, $name: String!, $number: Int!{cursor}) {{ \
             repository(owner: $owner, name: $name) {{ subject: issueOrPullRequest(number: $number) {{ {fields} }} }} }}"
        );
        let (owner, name) = repository.split_once('/').unwrap_or_default();
        let variables = json!({"owner": owner, "name": name, "number": number, "after": after});
        Ok(self.0.graphql::<Data<T>>(repository, &query, variables).await?.repository.subject)
    }

    pub(crate) async fn list<T: serde::de::DeserializeOwned>(
        &self,
        repository: &str,
        path: &str,
    ) -> Result<Vec<T>, Error> {
        Ok(self.0.pages::<Vec<T>>(repository, path).await?.into_iter().flatten().collect())
    }
}

pub(crate) fn query(pairs: &[(&str, &str)]) -> String {
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// A branch's name as part of an address. Git allows no space in one, so none becomes a plus.
pub fn escape_branch(name: &str) -> String {
    form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace("%2F", "/")
}
