//! Sends one call through octocrab: credentials, deadline, redirects, rate limits and paging.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use http::{HeaderMap, Method, StatusCode, Uri, header};
use http_body_util::{BodyExt, Limited};
use jsonwebtoken::EncodingKey;
use octocrab::Octocrab;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::error::{Error, root_cause};

const DEADLINE: Duration = Duration::from_secs(20);
const MAX_ANSWER_BYTES: usize = 64 << 20;
const MAX_PAGES: usize = 200;

pub enum Credentials {
    Token(SecretString),
    App { id: u64, key: SecretString },
}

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
    api_url: String,
    client: Octocrab,
    identity: Identity,
    retries: Retries,
    /// Calling on through a rate limit risks a ban.
    limited_until: Mutex<Instant>,
}

enum Identity {
    Token(SecretString),
    /// Each repository's installation, which caches and renews its own token.
    App(Mutex<HashMap<String, Octocrab>>),
}

pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&self.body))
            .map_err(|error| Error::Unclear(format!("its answer is unreadable at `{}`", error.path())))
    }

    pub fn location(&self) -> Option<&str> {
        self.headers.get(header::LOCATION)?.to_str().ok()
    }

    fn next_page(&self) -> Option<String> {
        let links = self.headers.get(header::LINK)?.to_str().ok()?;
        let next = links.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(next.split_once('>')?.0.to_owned())
    }
}

impl Transport {
    pub fn new(api_url: &str, credentials: Credentials, retries: Retries) -> Result<Self, Error> {
        let api_url = api_url.trim_end_matches('/').to_owned();
        let http = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(DEADLINE);
        let http = http.build().map_err(unusable)?;
        let builder = Octocrab::builder().base_uri(api_url.as_str()).map_err(unusable)?;
        let (builder, identity) = match credentials {
            Credentials::Token(token) if !token.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()) => {
                return Err(Error::NotSent("the GitHub token holds a space or a character that no token has".into()));
            }
            Credentials::Token(token) => (builder.personal_token(token.clone()), Identity::Token(token)),
            Credentials::App { id, key } => {
                let key = EncodingKey::from_rsa_pem(key.expose_secret().as_bytes())
                    .map_err(|_| Error::NotSent("the App key is not an RSA private key in PEM form".into()))?;
                (builder.app(id.into(), key), Identity::App(Mutex::default()))
            }
        };
        let client = builder.build_with_reqwest(http.clone()).map_err(unusable)?;
        Ok(Self { http, api_url, client, identity, retries, limited_until: Mutex::new(Instant::now()) })
    }

    pub async fn get<T: DeserializeOwned>(&self, repository: &str, path: &str) -> Result<T, Error> {
        self.call(repository, Method::GET, path, None, Repeat::Safe).await?.json()
    }

    /// Every page of a list. `path` may already have a query.
    pub async fn pages<T: DeserializeOwned>(&self, repository: &str, path: &str) -> Result<Vec<T>, Error> {
        let client = self.client_for(repository).await?;
        let separator = if path.contains('?') { '&' } else { '?' };
        let mut next = Some(format!("/repos/{repository}{path}{separator}per_page=100"));
        let mut pages = Vec::new();
        while let Some(uri) = next {
            if pages.len() == MAX_PAGES {
                return Err(Error::NotSent(format!("the list {path} has more than {MAX_PAGES} pages")));
            }
            let answer = self.send(&client, Method::GET, &uri, None, Repeat::Safe).await?;
            pages.push(answer.json()?);
            next = answer.next_page();
        }
        Ok(pages)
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
        let client = self.client_for(repository).await?;
        let answer = self.send(&client, method, &format!("/repos/{repository}{path}"), body.as_ref(), repeat).await;
        if let (Err(Error::NotSent(_)), Identity::App(installations)) = (&answer, &self.identity) {
            // The App may have been installed again, under a new id.
            installations.lock().expect("no holder panics").remove(repository);
        }
        answer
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
        let token = match &self.identity {
            Identity::Token(token) => token.clone(),
            Identity::App(_) => self.client_for(repository).await?.installation_token().await.map_err(unusable)?,
        };
        // Enterprise Server has GraphQL beside `/api/v3`, and octocrab would put it below.
        let builder = Octocrab::builder().base_uri(self.api_url.trim_end_matches("/v3")).map_err(unusable)?;
        let client = builder.personal_token(token).build_with_reqwest(self.http.clone()).map_err(unusable)?;
        let body = json!({"query": query, "variables": variables});
        let answer = self.send(&client, Method::POST, "/graphql", Some(&body), Repeat::Safe).await?;
        match answer.json::<Value>()?.get("errors") {
            Some(_) => Err(Error::from_answer(StatusCode::FORBIDDEN, &answer.headers, &answer.body)),
            None => Ok(answer.json::<Data<T>>()?.data),
        }
    }

    /// Fetches from GitHub's storage, which refuses a request that carries our token.
    pub async fn download(&self, url: &str, limit: usize) -> Result<Vec<u8>, Error> {
        let unclear = |error: &(dyn std::error::Error + 'static)| Error::Unclear(root_cause(error));
        let response = self.http.get(url).send().await.map_err(|error| unclear(&error.without_url()))?;
        if !response.status().is_success() {
            return Err(Error::Unclear(format!("its storage answered {}", response.status())));
        }
        let body =
            Limited::new(reqwest::Body::from(response), limit).collect().await.map_err(|error| unclear(&*error))?;
        Ok(body.to_bytes().into())
    }

    async fn client_for(&self, repository: &str) -> Result<Octocrab, Error> {
        #[derive(Deserialize)]
        struct Installation {
            id: u64,
        }
        let Identity::App(installations) = &self.identity else {
            return Ok(self.client.clone());
        };
        if let Some(client) = installations.lock().expect("no holder panics").get(repository) {
            return Ok(client.clone());
        }
        let found = self
            .send(&self.client, Method::GET, &format!("/repos/{repository}/installation"), None, Repeat::Safe)
            .await;
        let Installation { id } = found.and_then(|answer| answer.json()).map_err(|error| match error {
            Error::RateLimited { .. } => error,
            _ if error.is_gone() => Error::NotSent(format!("the App is not installed on {repository}")),
            _ => Error::NotSent(format!("finding the App's installation: {error}")),
        })?;
        let client = self.client.installation(id.into()).map_err(unusable)?;
        Ok(installations.lock().expect("no holder panics").entry(repository.to_owned()).or_insert(client).clone())
    }

    async fn send(
        &self,
        client: &Octocrab,
        method: Method,
        uri: &str,
        body: Option<&Value>,
        repeat: Repeat,
    ) -> Result<Answer, Error> {
        let pauses: &[u64] = if self.retries == Retries::Never { &[] } else { &[1, 2, 5, 15, 30] };
        for pause in pauses {
            tokio::time::sleep(match self.send_once(client, &method, uri, body).await {
                Err(Error::RateLimited { wait }) if wait <= Duration::from_mins(2) => wait,
                Err(Error::Unclear(_)) if repeat == Repeat::Safe => Duration::from_secs(*pause),
                settled => return settled,
            })
            .await;
        }
        self.send_once(client, &method, uri, body).await
    }

    async fn send_once(
        &self,
        client: &Octocrab,
        method: &Method,
        uri: &str,
        body: Option<&Value>,
    ) -> Result<Answer, Error> {
        let wait = self.limited_until.lock().expect("no holder panics").duration_since(Instant::now());
        if !wait.is_zero() {
            return Err(Error::RateLimited { wait });
        }
        let mut answer = exchange(client, method, uri, body).await?;
        // A renamed repository redirects without acting, so the same call goes to its new address.
        let moved = answer.location().filter(|to| matches!(answer.status.as_u16(), 301 | 307) && self.is_api(to));
        if let Some(moved) = moved.map(str::to_owned) {
            answer = exchange(client, method, &moved, body).await?;
        }
        if answer.status.is_success() || (method == Method::GET && answer.status == StatusCode::FOUND) {
            return Ok(answer);
        }
        let error = Error::from_answer(answer.status, &answer.headers, &answer.body);
        if let Error::RateLimited { wait } = error {
            *self.limited_until.lock().expect("no holder panics") = Instant::now() + wait;
        }
        Err(error)
    }

    fn is_api(&self, url: &str) -> bool {
        url.strip_prefix(&self.api_url).is_some_and(|path| path.starts_with('/'))
    }
}

async fn exchange(client: &Octocrab, method: &Method, uri: &str, body: Option<&Value>) -> Result<Answer, Error> {
    let uri: Uri = uri.parse().map_err(unusable)?;
    let request =
        http::Request::builder().method(method).uri(uri).header(header::ACCEPT, "application/vnd.github+json");
    let response =
        client.execute(client.build_request(request, body).map_err(unusable)?).await.map_err(|error| match error {
            // A raw call yields these only while it is getting an installation token.
            octocrab::Error::GitHub { source, .. } => {
                Error::NotSent(format!("getting the App's token: {}", source.message))
            }
            octocrab::Error::JWT { source, .. } => Error::NotSent(format!("signing with the App key: {source}")),
            error => Error::Unclear(root_cause(&error)),
        })?;
    let (parts, body) = response.into_parts();
    let body =
        Limited::new(body, MAX_ANSWER_BYTES).collect().await.map_err(|error| Error::Unclear(root_cause(&*error)))?;
    Ok(Answer { status: parts.status, headers: parts.headers, body: body.to_bytes().into() })
}

fn unusable(error: impl std::error::Error + 'static) -> Error {
    Error::NotSent(format!("preparing a call to GitHub: {}", root_cause(&error)))
}
