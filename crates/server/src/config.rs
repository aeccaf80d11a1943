//! The operator's configuration file.

use std::{
    fs,
    net::SocketAddr,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use axum::http::Uri;
use labelwright_core::{limits::Limits, policy};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    pub admin_listen: SocketAddr,
    pub database: Database,
    pub tls: Option<Tls>,
    pub github: GitHub,
    pub limits: Limits,
    #[serde(rename = "repository")]
    repositories: Vec<Repository>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: ([127, 0, 0, 1], 5678).into(),
            admin_listen: ([127, 0, 0, 1], 5679).into(),
            database: Database::Sqlite("labelwright.db".into()),
            tls: None,
            github: GitHub::default(),
            limits: Limits::default(),
            repositories: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub enum Database {
    Sqlite(PathBuf),
    Postgres(String),
}

impl TryFrom<String> for Database {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        match url.split_once("://") {
            Some(("sqlite", path)) if !path.is_empty() && !path.contains(['?', ':']) => Ok(Self::Sqlite(path.into())),
            Some(("postgres" | "postgresql", _)) => Ok(Self::Postgres(url)),
            _ => Err("expected sqlite://FILE, with no options, or postgres://..."),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Tls {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GitHub {
    pub api_url: String,
    #[serde(deserialize_with = "policy::duration")]
    pub write_interval: Duration,
    pub app_id: Option<u64>,
    pub return_run_details: bool,
}

impl Default for GitHub {
    fn default() -> Self {
        Self {
            api_url: "https://api.github.com".into(),
            write_interval: Duration::from_secs(1),
            app_id: None,
            return_run_details: true,
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Repository {
    name: RepositoryName,
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
struct RepositoryName(String);

impl TryFrom<String> for RepositoryName {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_part =
            |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        match name.trim().split_once('/') {
            Some((owner, repository)) if is_part(owner) && is_part(repository) => Ok(Self(name.trim().to_owned())),
            _ => Err("expected a name such as \"acme/widget\""),
        }
    }
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let read = || Self::parse(&fs::read_to_string(path)?, path.parent().unwrap_or(path));
        read().with_context(|| format!("reading {}", path.display()))
    }

    /// Paths are relative to `folder`, so that a start from elsewhere does not open an empty database.
    fn parse(text: &str, folder: &Path) -> Result<Self> {
        let mut config: Self = toml::from_str(text).map_err(|error| {
            // The usual message quotes the line, which may hold a database password.
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            anyhow::anyhow!("line {line}: {}", error.message())
        })?;
        ensure!(
            !config.repositories.is_empty(),
            "no repository is allowed; add [[repository]] with name = \"OWNER/NAME\""
        );
        ensure!(config.limits.active_runs > 0 && config.limits.runs_per_day > 0, "a limit of 0 would let nothing run");
        let api = config.github.api_url.parse::<Uri>().ok();
        ensure!(
            api.is_some_and(|api| matches!(api.scheme_str(), Some("http" | "https"))),
            "github.api_url must start with https://"
        );
        if let Database::Sqlite(path) = &mut config.database {
            *path = folder.join(&path);
        }
        if let Some(Tls { certificate, key }) = &mut config.tls {
            (*certificate, *key) = (folder.join(&certificate), folder.join(&key));
        }
        Ok(config)
    }

    pub fn allows(&self, repository: &str) -> bool {
        self.repositories.iter().any(|allowed| allowed.name.0.eq_ignore_ascii_case(repository))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REPOSITORY: &str = "[[repository]]\nname = 'acme/widget'\n";

    #[test]
    fn the_shipped_example_is_read_even_from_a_windows_editor() {
        let example = format!("\u{feff}{}", include_str!("../../../config/labelwright.toml").replace('\n', "\r\n"));
        let config = Config::parse(&example, Path::new("/etc/labelwright")).unwrap();
        assert!(config.allows("ACME/Widget") && !config.allows("acme/widget2"));
        assert!(
            matches!(config.database, Database::Sqlite(path) if path == Path::new("/etc/labelwright/labelwright.db"))
        );
    }

    #[test]
    fn a_mistake_is_named_with_its_line_and_no_password() {
        for (text, expected) in [
            (format!("\nlisen = 'x'\n{REPOSITORY}"), "line 2: unknown field `lisen`"),
            (format!("database = 'mysql://u:hunter2@h'\n{REPOSITORY}"), "line 1: expected sqlite://FILE"),
            (format!("[github]\nwrite_interval = '1'\n{REPOSITORY}"), "line 2: \"1\" is not a duration"),
            (format!("[github]\napi_url = 'api.github.com'\n{REPOSITORY}"), "must start with https://"),
            ("[[repository]]\nname = 'https://github.com/acme/widget'".to_owned(), "line 2: expected a name"),
            (String::new(), "no repository is allowed"),
        ] {
            let error = Config::parse(&text, Path::new("")).err().unwrap().to_string();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
