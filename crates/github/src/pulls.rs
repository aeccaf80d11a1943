//! Reading pull requests.

use base64::{Engine, prelude::BASE64_STANDARD};
use labelwright_core::{
    entities::{PullRequest, Repository},
    gates::PullFacts,
    names,
    policy::Policy,
};
use serde::Deserialize;

use crate::{
    Error, GitHub,
    reads::{escape_branch, query},
};

impl GitHub {
    /// What the gates need to know of a pull request. A comment's delivery says nothing of its branches.
    pub async fn pull_facts(&self, repository: &Repository, number: u64, pushes: bool) -> Result<PullFacts, Error> {
        #[derive(Deserialize)]
        struct Branch {
            protected: bool,
        }
        let (name, path) = (&repository.full_name, format!("/pulls/{number}"));
        let (pull, policy) = tokio::try_join!(self.0.get::<PullRequest>(name, &path), self.policy(name))?;
        let mut head_is_protected = false;
        if pushes && pull.is_open() && pull.is_from_same_repository() {
            head_is_protected =
                self.0.get::<Branch>(name, &format!("/branches/{}", escape_branch(&pull.head.branch))).await?.protected;
        }
        Ok(PullFacts { pull, default_branch: repository.default_branch.clone(), policy, head_is_protected })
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

    /// The policy on the default branch, or nothing if it is not valid.
    async fn policy(&self, repository: &str) -> Result<Option<Policy>, Error> {
        #[derive(Deserialize)]
        struct File {
            content: String,
        }
        let file = self.0.get(repository, &format!("/contents/{}", names::POLICY_PATH)).await;
        let Some(File { content }) = Error::unless_gone(file)? else {
            return Ok(Some(Policy::default()));
        };
        let text =
            BASE64_STANDARD.decode(content.replace('\n', "")).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        Ok(text.and_then(|text| Policy::parse(&text).ok()))
    }
}
