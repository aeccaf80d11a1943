//! The real `labelwright serve`, as a child process.

use std::{
    fs::{self, OpenOptions},
    path::PathBuf,
    process::{Child, Command, ExitStatus},
};

use hmac::{Hmac, KeyInit, Mac};
use reqwest::blocking::Client;
use serde_json::Value;
use sha2::Sha256;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use tempfile::TempDir;

use crate::{RUNTIME, eventually, github::Delivery, report, tools};

pub const SECRET: &str = "made-up-webhook-secret";

pub struct Server {
    pub folder: TempDir,
    /// Set for the next start.
    pub variables: Vec<(&'static str, String)>,
    pub url: String,
    pub http: Client,
    admin_url: String,
    child: Option<Child>,
}

pub fn sign(secret: &str, body: &[u8]) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap();
    mac.update(body);
    format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
}

impl Server {
    /// Not started yet. `config` goes below the `[github]` table's own keys.
    pub fn new(api_url: &str, token: String, config: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let listeners = "listen = '127.0.0.1:0'\nadmin_listen = '127.0.0.1:0'";
        let config = format!(
            "{listeners}\n[github]\napi_url = '{api_url}'\nwrite_interval = '0s'\n{config}\n[[repository]]\nname = 'acme/widget'\n"
        );
        fs::write(folder.path().join("labelwright.toml"), config).unwrap();
        let variables = vec![("LABELWRIGHT_WEBHOOK_SECRET", SECRET.to_owned()), ("LABELWRIGHT_GITHUB_TOKEN", token)];
        let http = Client::builder().no_proxy().build().unwrap();
        Self { folder, variables, url: String::new(), http, admin_url: String::new(), child: None }
    }

    pub fn command(&self) -> Command {
        let mut command = tools::binary("labelwright");
        command
            .args(["serve", "--log-level", "debug", "--config"])
            .arg(self.path("labelwright.toml"))
            .envs(self.variables.clone());
        command
    }

    pub fn start(&mut self) {
        let earlier_lines = self.log().lines().count();
        let log = OpenOptions::new().create(true).append(true).open(self.path("server.log")).unwrap();
        self.child = Some(self.command().stderr(log).spawn().unwrap());
        let listening = eventually("the server to listen", || {
            let exit = self.child.as_mut().unwrap().try_wait().unwrap();
            let log = self.log();
            assert!(exit.is_none(), "the server stopped: {log}");
            let mut lines = log.lines().skip(earlier_lines).filter_map(|line| serde_json::from_str::<Value>(line).ok());
            lines.find(|line| line["message"] == "listening")
        });
        let scheme = if listening["tls"] == true { "https" } else { "http" };
        self.url = format!("{scheme}://{}", listening["listen"].as_str().unwrap());
        self.admin_url = format!("http://{}", listening["admin_listen"].as_str().unwrap());
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    /// SIGTERM.
    pub fn stop(&mut self) -> ExitStatus {
        let mut child = self.child.take().unwrap();
        tools::signal(&child, "TERM");
        child.wait().unwrap()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.path("server.log")).unwrap_or_default()
    }

    pub fn deliver(&self, delivery: &Delivery) -> u16 {
        let body = delivery.payload.to_string();
        let headers = [
            ("x-github-event", delivery.event.as_str()),
            ("x-github-delivery", &delivery.guid),
            ("content-type", "application/json"),
        ];
        self.post(&[&headers[..], &[("x-hub-signature-256", &sign(SECRET, body.as_bytes()))]].concat(), body.into()).0
    }

    pub fn post(&self, headers: &[(&str, &str)], body: Vec<u8>) -> (u16, String) {
        let request = self.http.post(format!("{}/webhook", self.url)).body(body);
        let response =
            headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    /// How many deliveries had this outcome, as `/metrics` tells it.
    pub fn count(&self, outcome: &str) -> u64 {
        let metrics = self.http.get(format!("{}/metrics", self.admin_url)).send().unwrap().text().unwrap();
        let series = format!("labelwright_deliveries_total{{outcome=\"{outcome}\"}} ");
        metrics.lines().find_map(|line| line.strip_prefix(&series)).map_or(0, |count| count.parse().unwrap())
    }

    /// Waits until only the passing of time or another delivery could give the server anything to do.
    #[track_caller]
    pub fn settle(&self) {
        const BUSY: &str = "SELECT subject FROM job
            WHERE kind <> 'request' OR lease <> 0 OR failures > 0 OR due <= unixepoch('subsec') * 1000 + 50
            UNION SELECT id FROM request WHERE phase = 'sent'";
        eventually("the server to settle", || self.query(BUSY).is_empty().then_some(()));
    }

    /// One text column of the server's database.
    pub fn query(&self, sql: &str) -> Vec<String> {
        RUNTIME.block_on(async {
            let mut connection = self.connect().await;
            let rows = sqlx::query_scalar(AssertSqlSafe(sql)).fetch_all(&mut connection).await.unwrap();
            connection.close().await.unwrap();
            rows
        })
    }

    /// Runs `during` while another process holds the database's write lock.
    pub fn with_database_locked<T>(&self, during: impl FnOnce() -> T) -> T {
        let mut connection = RUNTIME.block_on(self.connect());
        RUNTIME.block_on(sqlx::raw_sql("BEGIN IMMEDIATE").execute(&mut connection)).unwrap();
        let result = during();
        RUNTIME.block_on(connection.close()).unwrap();
        result
    }

    async fn connect(&self) -> AnyConnection {
        sqlx::any::install_default_drivers();
        AnyConnection::connect(&format!("sqlite://{}", self.path("labelwright.db").display())).await.unwrap()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let last_lines: Vec<_> = log.lines().rev().take(30).collect();
            report(&format!(
                "the server's log ended with:\n{}",
                last_lines.into_iter().rev().collect::<Vec<_>>().join("\n")
            ));
        }
    }
}
