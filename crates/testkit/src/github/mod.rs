//! A stateful fake GitHub with one private repository, `acme/widget`, behind real git.

mod acts;
mod git_http;
mod graphql;
mod http;
mod json;
mod remarks;
mod rest;
mod state;

use std::sync::{Arc, Mutex, MutexGuard};

pub use acts::Delivery;
use axum::Router;
pub use http::{Exchange, Fault};
pub use state::{Comment, Issue, Place, Run, State};
use tempfile::TempDir;

use crate::git::{Files, Repository};

pub const REPOSITORY: &str = "acme/widget";
/// Has write access and a private membership, so GitHub calls them a `CONTRIBUTOR`.
pub const MAINTAINER: &str = "maintainer";
pub const ADMIN: &str = "admin";
pub const TRIAGER: &str = "triager";
/// A `MEMBER` of the organisation who may only read.
pub const READER: &str = "reader";
pub const STRANGER: &str = "stranger";
pub const ACTIONS_BOT: &str = "github-actions[bot]";
pub const APP_BOT: &str = "labelwright[bot]";
pub const APP_ID: u64 = 123;

#[derive(Clone)]
pub struct GitHub {
    pub url: String,
    pub repository: Repository,
    state: Arc<Mutex<State>>,
    _folder: Arc<TempDir>,
}

impl GitHub {
    pub fn start(default_branch: &str, files: Files<'_>) -> Self {
        let folder = TempDir::new().unwrap();
        let repository = Repository::init(&folder.path().join(format!("{REPOSITORY}.git")), default_branch, true);
        git_http::prepare(&repository);
        repository.push(default_branch, files);
        let (listener, url) = crate::listen();
        let state = Arc::new(Mutex::new(State::new(&url, repository.clone(), default_branch)));
        let github = Self { url, repository, state, _folder: Arc::new(folder) };
        // The listener outlives a test, so it must not keep the test's files.
        crate::serve(listener, Router::new().fallback(http::handle).with_state(github.state.clone()));
        github
    }

    /// Holding it stops every request, so keep it for one statement.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}
