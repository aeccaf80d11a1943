//! Whose token a call carries: a fixed one, or an App's for the repository at hand.

use std::collections::HashMap;

use http::Method;
use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::EncodingKey;
use octocrab::Octocrab;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use crate::{
    Error,
    exchange::{Call, unusable},
};

/// A token is renewed this long before it expires.
const MARGIN: SignedDuration = SignedDuration::from_mins(5);

pub enum Credentials {
    Token(SecretString),
    App { id: u64, key: SecretString },
}

pub(crate) enum Identity {
    Token(SecretString),
    App { signer: Box<Octocrab>, tokens: Mutex<HashMap<String, InstallationToken>> },
}

/// Our own, because octocrab's requires fields that GitHub's description leaves optional.
#[derive(Deserialize)]
pub(crate) struct InstallationToken {
    token: SecretString,
    expires_at: Timestamp,
}

impl Identity {
    pub fn new(credentials: Credentials, origin: &str, http: reqwest::Client) -> Result<Self, Error> {
        match credentials {
            Credentials::Token(token) if token.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()) => {
                Ok(Self::Token(token))
            }
            Credentials::Token(_) => {
                Err(Error::NotSent("the GitHub token holds a space or a character that no token has".into()))
            }
            Credentials::App { id, key } => {
                let key = EncodingKey::from_rsa_pem(key.expose_secret().as_bytes())
                    .map_err(|_| Error::NotSent("the App key is not an RSA private key in PEM form".into()))?;
                let builder = Octocrab::builder().base_uri(origin).map_err(unusable)?.app(id.into(), key);
                Ok(Self::App {
                    signer: Box::new(builder.build_with_reqwest(http).map_err(unusable)?),
                    tokens: Mutex::default(),
                })
            }
        }
    }

    pub async fn token(&self, api_url: &str, repository: &str) -> Result<SecretString, Error> {
        let (signer, tokens) = match self {
            Self::Token(token) => return Ok(token.clone()),
            Self::App { signer, tokens } => (signer, tokens),
        };
        let mut tokens = tokens.lock().await;
        if tokens.get(repository).is_none_or(|known| known.expires_at - MARGIN < Timestamp::now()) {
            // Whatever went wrong here, the call that wanted the token never left.
            let minted = mint(signer, api_url, repository).await.map_err(|error| match error {
                Error::RateLimited { .. } => error,
                _ if error.is_gone() => Error::NotSent(format!("the App is not installed on {repository}")),
                _ => Error::NotSent(format!("getting the App's token for {repository}: {error}")),
            })?;
            tokens.insert(repository.to_owned(), minted);
        }
        Ok(tokens[repository].token.clone())
    }

    /// Drops a token that GitHub no longer accepts. Returns whether a new one can be had.
    pub async fn renew(&self, repository: &str) -> bool {
        match self {
            Self::Token(_) => false,
            Self::App { tokens, .. } => {
                tokens.lock().await.remove(repository);
                true
            }
        }
    }
}

async fn mint(signer: &Octocrab, api_url: &str, repository: &str) -> Result<InstallationToken, Error> {
    #[derive(Deserialize)]
    struct Installation {
        id: u64,
    }
    let find = Call { method: Method::GET, url: format!("{api_url}/repos/{repository}/installation"), body: None };
    let Installation { id } = find.send(signer, None, api_url).await?.json()?;
    let body = Some(json!({"repositories": [repository.rsplit('/').next()]}));
    let mint = Call { method: Method::POST, url: format!("{api_url}/app/installations/{id}/access_tokens"), body };
    mint.send(signer, None, api_url).await?.json()
}
