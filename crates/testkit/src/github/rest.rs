//! The fake's REST API. Each route names the permission that GitHub asks for.

use std::{
    io::{Cursor, Write},
    time::Instant,
};

use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};
use zip::{ZipWriter, write::SimpleFileOptions};

use super::{
    ACTIONS_BOT, APP_BOT, APP_ID,
    http::{Call, Reply},
    state::{Issue, State},
};

type Answer = Result<Reply, Reply>;

pub fn serve(state: &mut State, call: &Call) -> Answer {
    match (call.method.as_str(), call.path.split('/').skip(1).collect::<Vec<_>>().as_slice()) {
        ("GET", ["repos", "acme", "widget", "installation"]) => {
            as_app(state, call).map(|()| Reply::json(200, state.installation_json()))
        }
        ("POST", ["app", "installations", "1", "access_tokens"]) => {
            as_app(state, call)?;
            let expires_at = Timestamp::now() + SignedDuration::from_hours(1);
            Ok(Reply::json(201, json!({"token": state.issue_server_token(APP_BOT), "expires_at": expires_at})))
        }
        ("GET", ["storage", artifact]) => download(state, call, id(artifact)?),
        ("GET", ["acme", "tools", "releases", "download", ..]) => Ok(Reply::bytes(200, state.release_asset.clone())),
        (method, ["repos", "acme", "widget", "actions", path @ ..]) => actions(state, call, method, path),
        (method, ["repos", "acme", "widget", "issues", path @ ..]) => issues(state, call, method, path),
        (method, ["repos", "acme", "widget", "pulls", path @ ..]) => pulls(state, call, method, path),
        (method, ["repos", "acme", "widget", path @ ..]) => repository(state, call, method, path),
        _ => Err(Reply::not_found()),
    }
}

fn repository(state: &mut State, call: &Call, method: &str, path: &[&str]) -> Answer {
    match (method, path) {
        ("GET", []) => call.needs("metadata:read").map(|_| Reply::json(200, state.repository_json())),
        ("GET", ["collaborators", login, "permission"]) => {
            call.needs("metadata:read")?;
            let role = state.roles.get(*login).ok_or_else(Reply::not_found)?.as_str();
            let permission = match role {
                "maintain" => "write",
                "triage" => "read",
                role => role,
            };
            let mut user = state.user_json(login);
            user["role_name"] = json!(role);
            Ok(Reply::json(200, json!({"permission": permission, "role_name": role, "user": user})))
        }
        ("GET", ["compare", range]) => {
            call.needs("contents:read")?;
            let (base, head) = range.split_once("...").ok_or_else(Reply::not_found)?;
            let merge_base = state.repository.try_git(&["merge-base", base, head]).map_err(|_| Reply::not_found())?;
            Ok(Reply::json(200, state.comparison_json(base, &merge_base)))
        }
        ("POST", ["statuses", commit]) => {
            let login = call.needs("statuses:write")?;
            state
                .repository
                .try_git(&["cat-file", "-e", commit])
                .map_err(|_| Reply::invalid("No commit found for SHA"))?;
            text(call, "description", 140)?;
            state.statuses.push((commit.to_string(), call.body.clone()));
            Ok(Reply::json(201, state.status_json(call.body.clone(), &login)))
        }
        _ => Err(Reply::not_found()),
    }
}

fn issues(state: &mut State, call: &Call, method: &str, path: &[&str]) -> Answer {
    let number = match path {
        ["comments", comment] => {
            state
                .comments
                .iter()
                .find(|known| Some(known.id) == comment.parse().ok())
                .ok_or_else(Reply::not_found)?
                .issue
        }
        _ => id(path.first().unwrap_or(&""))?,
    };
    let issue = state.issues.get(&number).ok_or_else(Reply::not_found)?.clone();
    let scope = if issue.pull.is_some() { "pull-requests" } else { "issues" };
    let login = call.needs(&format!("{scope}:{}", if method == "GET" { "read" } else { "write" }))?;
    match (method, path) {
        ("PATCH", ["comments", comment]) => {
            let index = state.comments.iter().position(|known| known.id.to_string() == *comment).unwrap();
            state.comments[index].body = text(call, "body", 65_536)?;
            Ok(Reply::json(200, state.comment_json(&state.comments[index])))
        }
        ("GET", [_]) => Ok(Reply::json(200, state.issue_json(&issue))),
        ("PATCH", [_]) if call.body["state"] == "closed" => {
            state.close(number);
            Ok(Reply::json(200, state.issue_json(&state.issues[&number])))
        }
        ("GET", [_, "events"]) => Ok(page(state, call, issue.events, None)),
        ("GET", [_, "comments"]) => {
            let comments = state.comments.iter().filter(|comment| comment.issue == number);
            Ok(page(state, call, comments.map(|comment| state.comment_json(comment)).collect(), None))
        }
        ("POST", [_, "comments"]) => {
            let comment = state.add_comment(number, Some(&login), &text(call, "body", 65_536)?);
            Ok(Reply::json(201, state.comment_json(&comment)))
        }
        _ => Err(Reply::not_found()),
    }
}

fn pulls(state: &mut State, call: &Call, method: &str, path: &[&str]) -> Answer {
    let login = call.needs(if method == "GET" { "pull-requests:read" } else { "pull-requests:write" })?;
    let find = |number: &str| {
        state.pulls().into_iter().find(|pull| pull.number.to_string() == number).ok_or_else(Reply::not_found)
    };
    match (method, path) {
        ("GET", []) => {
            let matches = |issue: &Issue| {
                let pull = issue.pull.as_ref().unwrap();
                let head = format!("{}:{}", if pull.from_fork { "stranger" } else { "acme" }, pull.head);
                let wanted = call.query.get("state").map_or("open", String::as_str);
                call.query.get("head").is_none_or(|name| *name == head)
                    && (wanted == "all" || issue.closed == (wanted == "closed"))
            };
            Ok(page(
                state,
                call,
                state.pulls().into_iter().rev().filter(matches).map(|pull| state.pull_json(&pull)).collect(),
                None,
            ))
        }
        ("POST", []) => open_pull(state, call, &login),
        ("PATCH", [number]) => {
            let number = find(number)?.number;
            (state.issue(number).title, state.issue(number).body) =
                (text(call, "title", 256)?, Some(text(call, "body", 65_536)?));
            Ok(Reply::json(200, state.pull_json(&state.issues[&number])))
        }
        ("GET", [number, "files"]) => {
            let (base, head) = state.commits_of(&find(number)?.pull.unwrap());
            Ok(page(
                state,
                call,
                state.repository.changed_files(&base, &head).iter().map(|path| state.file_json(path)).collect(),
                None,
            ))
        }
        _ => Err(Reply::not_found()),
    }
}

fn open_pull(state: &mut State, call: &Call, login: &str) -> Answer {
    if login == ACTIONS_BOT && !state.actions_may_open_pulls {
        return Err(Reply::error(403, "GitHub Actions is not permitted to create or approve pull requests."));
    }
    let (head, base) = (text(call, "head", 255)?, text(call, "base", 255)?);
    let commit = |branch: &str| state.repository.head(branch).ok_or_else(|| Reply::invalid("invalid branch"));
    if state.repository.git(&["rev-list", &format!("{}..{}", commit(&base)?, commit(&head)?)]).is_empty() {
        return Err(Reply::invalid(&format!("No commits between {base} and {head}")));
    }
    let is_same = |issue: &Issue| {
        !issue.closed
            && issue.pull.as_ref().is_some_and(|pull| !pull.from_fork && pull.head == head && pull.base == base)
    };
    if state.issues.values().any(is_same) {
        return Err(Reply::invalid(&format!("A pull request already exists for acme:{head}.")));
    }
    let number = state.open_pull(login, &head, &base, &text(call, "title", 256)?, &text(call, "body", 65_536)?);
    state.pull(number).draft = call.body["draft"] == true;
    Ok(Reply::json(201, state.pull_json(&state.issues[&number])))
}

fn actions(state: &mut State, call: &Call, method: &str, path: &[&str]) -> Answer {
    let login = call.needs(if method == "GET" { "actions:read" } else { "actions:write" })?;
    match (method, path) {
        ("POST", ["workflows", "ai-dev.yml", "dispatches"]) => {
            let inputs = serde_json::from_value(call.body["inputs"].clone())
                .map_err(|_| Reply::error(422, "Invalid value for input"))?;
            let run = state
                .dispatch(&login, &text(call, "ref", 255)?, inputs)
                .map_err(|(status, message)| Reply::error(status, &message))?;
            let path = format!("/actions/runs/{run}");
            Ok(match call.body["return_run_details"] == true && state.names_dispatched_runs {
                true => Reply::json(
                    200,
                    json!({"workflow_run_id": run, "run_url": state.api(&path), "html_url": state.web(&path)}),
                ),
                false => Reply::bytes(204, Vec::new()),
            })
        }
        ("GET", ["workflows", "ai-dev.yml", "runs"]) => {
            let since = call
                .query
                .get("created")
                .map(|filter| filter.strip_prefix(">=").unwrap().parse::<Timestamp>().unwrap());
            let listed = state
                .runs
                .iter()
                .rev()
                .filter(|run| run.listed_from <= Instant::now() && Some(run.created_at) >= since);
            Ok(page(state, call, listed.take(1_000).map(|run| state.run_json(run)).collect(), Some("workflow_runs")))
        }
        ("GET", ["runs", run]) => {
            let run = state.runs.iter().find(|known| known.id.to_string() == *run).ok_or_else(Reply::not_found)?;
            Ok(Reply::json(200, state.run_json(run)))
        }
        ("GET", ["runs", run, "artifacts"]) => {
            let (run, name) = (id(run)?, call.query.get("name"));
            let artifacts = state
                .artifacts
                .iter()
                .filter(|artifact| artifact.run == run && name.is_none_or(|name| *name == artifact.name));
            Ok(page(state, call, artifacts.map(|artifact| state.artifact_json(artifact)).collect(), Some("artifacts")))
        }
        ("GET", ["artifacts", artifact, "zip"]) => {
            match state.artifacts.iter().find(|known| known.id.to_string() == *artifact) {
                None => Err(Reply::not_found()),
                Some(artifact) if artifact.expired => Err(Reply::error(410, "Artifact has expired")),
                Some(artifact) => Ok(Reply::bytes(302, Vec::new())
                    .header("location", &format!("{}/storage/{}?signature=x", state.url, artifact.id))),
            }
        }
        _ => Err(Reply::not_found()),
    }
}

/// The storage behind a redirect refuses GitHub's credentials.
fn download(state: &State, call: &Call, artifact: u64) -> Answer {
    if call.credential.is_some() {
        return Err(Reply::bytes(403, b"AuthenticationFailed".to_vec()));
    }
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in
        &state.artifacts.iter().find(|known| known.id == artifact).ok_or_else(Reply::not_found)?.files
    {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(content).unwrap();
    }
    Ok(Reply::bytes(200, zip.finish().unwrap().into_inner()))
}

fn as_app(state: &State, call: &Call) -> Result<(), Reply> {
    let key =
        DecodingKey::from_rsa_pem(state.app_public_key.as_ref().ok_or_else(Reply::not_found)?.as_bytes()).unwrap();
    let mut validation = Validation::new(Algorithm::RS256);
    validation.required_spec_claims.clear();
    let claims = jsonwebtoken::decode::<Value>(call.credential.as_deref().unwrap_or_default(), &key, &validation);
    match claims {
        Ok(jwt) if jwt.claims["iss"].to_string().trim_matches('"') == APP_ID.to_string() => Ok(()),
        _ => Err(Reply::error(401, "A JSON web token could not be decoded")),
    }
}

/// One page of `items`: a plain list, or under `field` with a count.
fn page(state: &State, call: &Call, items: Vec<Value>, field: Option<&str>) -> Reply {
    let number = |name: &str, default: usize| call.query.get(name).map_or(default, |value| value.parse().unwrap());
    let (size, page, total) = (number("per_page", 30).min(state.max_page_size), number("page", 1), items.len());
    let shown: Vec<_> = items.into_iter().skip((page - 1) * size).take(size).collect();
    let reply = Reply::json(200, field.map_or(json!(shown), |field| json!({"total_count": total, field: shown})));
    let link = |page: usize, relation: &str| {
        let mut query = call.query.clone();
        query.insert("page".into(), page.to_string());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        format!("<{}{}?{query}>; rel=\"{relation}\"", state.url, call.path)
    };
    let links = [(page > 1).then(|| link(page - 1, "prev")), (page * size < total).then(|| link(page + 1, "next"))];
    reply.header("link", &links.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn id(segment: &str) -> Result<u64, Reply> {
    segment.parse().map_err(|_| Reply::not_found())
}

/// A text field of the request, held to the stricter reading of GitHub's limit for long ones.
fn text(call: &Call, field: &str, limit: usize) -> Result<String, Reply> {
    let text = call.body[field].as_str().ok_or_else(|| Reply::invalid(&format!("{field} is missing")))?;
    let length = if limit > 1_000 { text.len() } else { text.chars().count() };
    match length > limit {
        true => Err(Reply::invalid(&format!("{field} is too long (maximum is {limit} characters)"))),
        false => Ok(text.to_owned()),
    }
}
