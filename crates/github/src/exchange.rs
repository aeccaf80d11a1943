//! One call through octocrab, and its answer.

use http::{HeaderMap, Method, StatusCode, Uri, header};
use http_body_util::{BodyExt, Limited};
use octocrab::Octocrab;
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::error::{Error, root_cause};

const MAX_ANSWER_BYTES: usize = 64 << 20;

pub(crate) struct Call {
    pub method: Method,
    pub url: String,
    pub body: Option<Value>,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Call {
    pub async fn send(&self, client: &Octocrab, token: Option<&SecretString>, api_url: &str) -> Result<Answer, Error> {
        let mut answer = self.send_to(&self.url, client, token).await?;
        // A renamed repository redirects without acting, so the same call goes to its new address.
        let is_moved =
            |to: &&str| matches!(answer.status.as_u16(), 301 | 307) && to.starts_with(&format!("{api_url}/"));
        if let Some(moved) = answer.location().filter(is_moved).map(str::to_owned) {
            answer = self.send_to(&moved, client, token).await?;
        }
        match answer.status.is_success() || (self.method == Method::GET && answer.status == StatusCode::FOUND) {
            true => Ok(answer),
            false => Err(Error::from_answer(answer.status, &answer.headers, &answer.body)),
        }
    }

    async fn send_to(&self, url: &str, client: &Octocrab, token: Option<&SecretString>) -> Result<Answer, Error> {
        let mut request = http::Request::builder().method(&self.method).uri(url.parse::<Uri>().map_err(unusable)?);
        request = request.header(header::ACCEPT, "application/vnd.github+json");
        if let Some(token) = token {
            request = request.header(header::AUTHORIZATION, format!("Bearer {}", token.expose_secret()));
        }
        let request = client.build_request(request, self.body.as_ref()).map_err(unusable)?;
        let (parts, body) =
            client.execute(request).await.map_err(|error| Error::Unclear(root_cause(&error)))?.into_parts();
        let body = Limited::new(body, MAX_ANSWER_BYTES)
            .collect()
            .await
            .map_err(|error| Error::Unclear(root_cause(&*error)))?;
        Ok(Answer { status: parts.status, headers: parts.headers, body: body.to_bytes().into() })
    }
}

impl Answer {
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&self.body))
            .map_err(|error| Error::Unclear(format!("its answer is unreadable at `{}`", error.path())))
    }

    pub fn location(&self) -> Option<&str> {
        self.headers.get(header::LOCATION)?.to_str().ok()
    }

    /// Only the query is taken from the link, so that the token goes nowhere but to the configured address.
    pub fn next_page_query(&self) -> Option<&str> {
        let links = self.headers.get(header::LINK)?.to_str().ok()?;
        let next = links.split('<').find(|link| link.contains("rel=\"next\""))?;
        Some(next.split_once('>')?.0.split_once('?')?.1)
    }
}

pub(crate) fn unusable(error: impl std::error::Error + 'static) -> Error {
    Error::NotSent(format!("preparing a call to GitHub: {}", root_cause(&error)))
}
