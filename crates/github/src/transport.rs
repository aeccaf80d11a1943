//! What surrounds every call: its token, deadline, rate limits, retries and paging.

use std::{sync::Mutex, time::Duration};

use http::{Method, StatusCode};
use octocrab::Octocrab;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::{
    error::{Error, root_cause},
    exchange::{Answer, Call, unusable},
    identity::{Credentials, Identity},
};

const DEADLINE: Duration = Duration::from_secs(20);
const DOWNLOAD_DEADLINE: Duration = Duration::from_secs(90);
pub(crate) const MAX_PAGES: usize = 200;

/// Whether calls that are safe to repeat are repeated here. A dispatch or a new comment never is.
#[derive(Clone, Copy, PartialEq)]
pub enum Retries {
    /// For a caller that keeps its own durable queue.
    Never,
    ForAMinuteOrTwo,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Repeat {
    Safe,
    Unsafe,
}

pub(crate) struct Transport {
    http: reqwest::Client,
    client: Octocrab,
    api_url: String,
    identity: Identity,
    retries: Retries,
    /// Calling on through a rate limit risks a ban.
    limited_until: Mutex<Instant>,
}

impl Transport {
    pub fn new(api_url: &str, credentials: Credentials, retries: Retries) -> Result<Self, Error> {
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(DEADLINE);
        let http = http.build().map_err(unusable)?;
        // Given a base with a path, octocrab would put that path in front of Enterprise Server's GraphQL address too.
        let origin = reqwest::Url::parse(api_url).map_err(unusable)?.origin().ascii_serialization();
        let builder = Octocrab::builder().base_uri(origin.as_str()).map_err(unusable)?;
        Ok(Self {
            client: builder.build_with_reqwest(http.clone()).map_err(unusable)?,
            identity: Identity::new(credentials, &origin, http.clone())?,
            api_url: api_url.trim_end_matches('/').to_owned(),
            limited_until: Mutex::new(Instant::now()),
            http,
            retries,
        })
    }

    pub async fn get<T: DeserializeOwned>(&self, repository: &str, path: &str) -> Result<T, Error> {
        self.call(repository, Method::GET, path, None, Repeat::Safe).await?.json()
    }

    /// Every page of a list. `path` may already have a query.
    pub async fn pages<T: DeserializeOwned>(&self, repository: &str, path: &str) -> Result<Vec<T>, Error> {
        let (path, mut query) = match path.split_once('?') {
            Some((path, query)) => (path, format!("{query}&per_page=100")),
            None => (path, "per_page=100".to_owned()),
        };
        let mut pages = Vec::new();
        while pages.len() < MAX_PAGES {
            let answer = self.call(repository, Method::GET, &format!("{path}?{query}"), None, Repeat::Safe).await?;
            pages.push(answer.json()?);
            match answer.next_page_query() {
                Some(next) => query = next.to_owned(),
                None => return Ok(pages),
            }
        }
        Err(Error::NotSent(format!("the list {path} has more than {MAX_PAGES} pages")))
    }

    /// `path` is below the repository's own.
    pub async fn call(
        &self,
        repository: &str,
        method: Method,
        path: &str,
        body: Option<Value>,
        repeat: Repeat,
    ) -> Result<Answer, Error> {
        self.send(repository, &Call { method, url: format!("{}/repos/{repository}{path}", self.api_url), body }, repeat)
            .await
    }

    pub async fn graphql<T: DeserializeOwned>(
        &self,
        repository: &str,
        query: &str,
        variables: Value,
    ) -> Result<T, Error> {
        #[derive(Deserialize)]
        struct Data<T> {
            data: T,
        }
        // Enterprise Server has GraphQL beside `/api/v3`, not below it.
        let url = format!("{}/graphql", self.api_url.trim_end_matches("/v3"));
        let call = Call { method: Method::POST, url, body: Some(json!({"query": query, "variables": variables})) };
        let answer = self.send(repository, &call, Repeat::Safe).await?;
        match answer.json::<Value>()?.get("errors") {
            Some(_) => Err(Error::from_answer(StatusCode::FORBIDDEN, &answer.headers, &answer.body)),
            None => Ok(answer.json::<Data<T>>()?.data),
        }
    }

    /// Hands `sink` the pieces of a file behind a redirect, and returns false if it is above `limit` bytes.
    pub async fn download(
        &self,
        repository: &str,
        path: &str,
        limit: usize,
        mut sink: impl FnMut(&[u8]),
    ) -> Result<bool, Error> {
        let answer = self.call(repository, Method::GET, path, None, Repeat::Safe).await?;
        let url = answer.location().ok_or_else(|| Error::Unclear("it gave no address for the file".into()))?;
        let unclear = |error: reqwest::Error| Error::Unclear(root_cause(&error.without_url()));
        // At once, as the address lasts a minute, and without our token, which the storage would refuse.
        let mut response = self.http.get(url).timeout(DOWNLOAD_DEADLINE).send().await.map_err(unclear)?;
        if !response.status().is_success() {
            return Err(Error::Unclear(format!("its storage answered {}", response.status())));
        }
        let mut size = 0;
        while let Some(piece) = response.chunk().await.map_err(unclear)? {
            size += piece.len();
            if size > limit {
                return Ok(false);
            }
            sink(&piece);
        }
        Ok(true)
    }

    async fn send(&self, repository: &str, call: &Call, repeat: Repeat) -> Result<Answer, Error> {
        let pauses: &[u64] = if self.retries == Retries::Never { &[] } else { &[1, 2, 5, 15, 30] };
        for pause in pauses {
            let pause = match self.send_once(repository, call).await {
                Err(Error::RateLimited { wait }) if wait <= Duration::from_mins(2) => wait,
                Err(Error::Unclear(_)) if repeat == Repeat::Safe => Duration::from_secs(*pause),
                settled => return settled,
            };
            tokio::time::sleep(pause).await;
        }
        self.send_once(repository, call).await
    }

    async fn send_once(&self, repository: &str, call: &Call) -> Result<Answer, Error> {
        let wait = self.limited_until.lock().expect("no holder panics").duration_since(Instant::now());
        if !wait.is_zero() {
            return Err(Error::RateLimited { wait });
        }
        let send = || async {
            call.send(&self.client, Some(&self.identity.token(&self.api_url, repository).await?), &self.api_url).await
        };
        let answer = match send().await {
            Err(Error::Refused { status: 401, .. }) if self.identity.renew(repository).await => send().await,
            answer => answer,
        };
        if let Err(Error::RateLimited { wait }) = answer {
            *self.limited_until.lock().expect("no holder panics") = Instant::now() + wait;
        }
        answer
    }
}
