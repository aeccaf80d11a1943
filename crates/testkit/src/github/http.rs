//! The fake's front door: credentials, injected faults and the record of all traffic.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{
    body::{Body, Bytes},
    extract,
    http::{HeaderMap, Method, Response, Uri},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    REPOSITORY, git_http, graphql, rest,
    state::{State, Token},
};

/// One call and its answer.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub request: Value,
    pub status: u16,
    pub response: Value,
    pub login: Option<String>,
}

impl Exchange {
    pub fn is_write(&self) -> bool {
        match self.path.rsplit('/').next().unwrap() {
            "graphql" => self.request["query"].as_str().is_some_and(|query| query.starts_with("mutation")),
            "git-upload-pack" | "access_tokens" => false,
            _ => self.method != "GET",
        }
    }
}

/// Spoils the next call whose method and path match.
#[derive(Clone, Debug)]
pub struct Fault {
    method: &'static str,
    path_end: &'static str,
    status: u16,
    message: &'static str,
    takes_effect: bool,
    delay: Duration,
    retry_after: Option<u64>,
}

impl Fault {
    pub fn new(method: &'static str, path_end: &'static str, status: u16) -> Self {
        Self {
            method,
            path_end,
            status,
            message: "Server Error",
            takes_effect: false,
            delay: Duration::ZERO,
            retry_after: None,
        }
    }

    pub fn saying(self, message: &'static str) -> Self {
        Self { message, ..self }
    }

    /// GitHub does what was asked, and then fails to say so.
    pub fn after_the_effect(self) -> Self {
        Self { takes_effect: true, ..self }
    }

    pub fn delayed(self, seconds: u64) -> Self {
        Self { delay: Duration::from_secs(seconds), ..self }
    }

    pub fn rate_limited(self, seconds: u64) -> Self {
        Self { retry_after: Some(seconds), message: "You have exceeded a secondary rate limit.", ..self }
    }
}

pub struct Call {
    pub method: String,
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    pub body: Value,
    /// The token or JWT, however it was sent.
    pub credential: Option<String>,
    pub token: Option<Token>,
}

impl Call {
    /// The caller's login, if its token has the permission.
    pub fn needs(&self, permission: &str) -> Result<String, Reply> {
        let token = self.token.as_ref().ok_or_else(|| Reply::error(401, "Bad credentials"))?;
        token
            .may(permission)
            .then(|| token.login.clone())
            .ok_or_else(|| Reply::error(403, "Resource not accessible by integration"))
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl Reply {
    pub fn bytes(status: u16, body: Vec<u8>) -> Self {
        Self { status, headers: Vec::new(), body }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::bytes(status, body.to_string().into()).header("content-type", "application/json; charset=utf-8")
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, json!({"message": message, "documentation_url": "https://docs.github.com/rest"}))
    }

    pub fn invalid(message: &str) -> Self {
        let errors = json!([{"code": "custom", "message": message}]);
        Self::json(
            422,
            json!({"message": "Validation Failed", "errors": errors, "documentation_url": "https://docs.github.com/rest"}),
        )
    }

    pub fn not_found() -> Self {
        Self::error(404, "Not Found")
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }
}

pub async fn handle(
    extract::State(state): extract::State<Arc<Mutex<State>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    bytes: Bytes,
) -> Response<Body> {
    let call = Call {
        method: method.to_string(),
        path: uri.path().to_owned(),
        query: form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
        body: serde_json::from_slice(&bytes).unwrap_or_default(),
        credential: credential(&headers),
        token: None,
        headers,
        bytes,
    };
    let (reply, delay) = tokio::task::spawn_blocking(move || answer(&mut state.lock().unwrap(), call)).await.unwrap();
    tokio::time::sleep(delay).await;
    let response =
        reply.headers.iter().fold(Response::builder(), |response, (name, value)| response.header(name, value));
    response.status(reply.status).body(reply.body.into()).unwrap()
}

fn answer(state: &mut State, mut call: Call) -> (Reply, Duration) {
    call.token = call.credential.as_ref().and_then(|credential| state.tokens.get(credential)).cloned();
    let fault =
        state.faults.iter().position(|fault| fault.method == call.method && call.path.ends_with(fault.path_end));
    let fault = fault.map(|index| state.faults.remove(index));
    let reply = match &fault {
        None => route(state, &call),
        Some(fault) => {
            if fault.takes_effect {
                route(state, &call);
            }
            let reply = Reply::error(fault.status, fault.message);
            fault
                .retry_after
                .into_iter()
                .fold(reply, |reply, seconds| reply.header("retry-after", &seconds.to_string()))
        }
    };
    let Call { method, path, query, body: request, token, .. } = call;
    let response = serde_json::from_slice(&reply.body).unwrap_or_default();
    state.traffic.push(Exchange {
        method,
        path,
        query,
        request,
        status: reply.status,
        response,
        login: token.map(|token| token.login),
    });
    (reply, fault.map_or(Duration::ZERO, |fault| fault.delay))
}

fn route(state: &mut State, call: &Call) -> Reply {
    let (Ok(reply) | Err(reply)) = match call.path.strip_prefix(&format!("/{REPOSITORY}.git")) {
        Some(path) => git_http::serve(state, call, path),
        None if call.path == "/graphql" => graphql::serve(state, call),
        None => rest::serve(state, call),
    };
    reply
}

fn credential(headers: &HeaderMap) -> Option<String> {
    match headers.get("authorization")?.to_str().ok()?.split_once(' ')? {
        ("Basic", login) => {
            Some(String::from_utf8(BASE64_STANDARD.decode(login).ok()?).ok()?.split_once(':')?.1.to_owned())
        }
        (_, token) => Some(token.to_owned()),
    }
}
