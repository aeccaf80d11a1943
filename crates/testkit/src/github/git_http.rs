//! Git's own HTTP backend, behind the fake's tokens.

use std::{
    fs,
    io::{Seek, Write},
    os::unix::fs::PermissionsExt,
};

use super::{
    http::{Call, Reply},
    state::State,
};
use crate::git::Repository;

/// A workflow's token may not change workflows. A test may add a rule of its own, as the file `ruleset`.
const PRE_RECEIVE: &str = r#"#!/bin/sh
[ -n "$REMOTE_USER" ] || exit 0
[ ! -f ruleset ] || { cat ruleset; exit 1; }
while read -r _ new _; do
  file=$(git log --format= --name-only "$new" --not --all -- .github/workflows | head -n 1)
  [ -z "$file" ] || { echo "refusing to allow a GitHub App to create or update workflow \`$file\`"; exit 1; }
done
"#;

pub fn prepare(repository: &Repository) {
    repository.git(&["config", "uploadpack.allowAnySHA1InWant", "true"]);
    let hook = repository.0.join("hooks/pre-receive");
    fs::create_dir_all(hook.parent().unwrap()).unwrap();
    // Written by a child, since a file that a forking process holds open for writing cannot be executed.
    std::process::Command::new("sh")
        .args(["-c", "printf %s \"$0\" > \"$1\"", PRE_RECEIVE])
        .arg(&hook)
        .status()
        .unwrap();
    fs::set_permissions(hook, fs::Permissions::from_mode(0o755)).unwrap();
}

pub fn serve(state: &State, call: &Call, path: &str) -> Result<Reply, Reply> {
    let service = call.query.get("service").map_or(path.trim_start_matches('/'), String::as_str);
    let login = call.needs(if service == "git-receive-pack" { "contents:write" } else { "contents:read" })?;
    let mut body = tempfile::tempfile().unwrap();
    body.write_all(&call.bytes).and_then(|()| body.rewind()).unwrap();

    let mut backend = state.repository.command();
    backend
        .arg("http-backend")
        .stdin(body)
        .env("GIT_PROJECT_ROOT", &state.repository.0)
        .env("GIT_HTTP_EXPORT_ALL", "1");
    backend.env("REQUEST_METHOD", &call.method).env("PATH_INFO", path).env("REMOTE_USER", login);
    backend.env("QUERY_STRING", format!("service={service}")).env("CONTENT_LENGTH", call.bytes.len().to_string());
    for (header, variable) in [
        ("content-type", "CONTENT_TYPE"),
        ("content-encoding", "HTTP_CONTENT_ENCODING"),
        ("git-protocol", "GIT_PROTOCOL"),
    ] {
        backend.envs(call.headers.get(header).map(|value| (variable, value.to_str().unwrap())));
    }
    let output = backend.output().unwrap().stdout;
    let end = output.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
    let headers = str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": "));
    Ok(headers.fold(Reply::bytes(200, output[end + 4..].to_vec()), |reply, (name, value)| match name {
        "Status" => Reply { status: value[..3].parse().unwrap(), ..reply },
        _ => reply.header(name, value),
    }))
}
