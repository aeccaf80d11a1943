//! Pull requests and their reviews.

use serde_json::Value;

use super::{Answer, id, issues::react, page, text};
use crate::github::{
    ACTIONS_BOT,
    http::{Call, Reply},
    state::{Issue, Place, State},
};

pub fn serve(state: &mut State, call: &Call, method: &str, path: &[&str]) -> Answer {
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
        ("GET", [number]) => Ok(Reply::json(200, state.pull_json(&find(number)?))),
        ("POST", ["comments", comment, "reactions"]) => {
            react(state, call, &login, id(comment)?, |place| matches!(place, Place::Inline { .. }))
        }
        ("POST", [number, "reviews"]) => {
            let pull = find(number)?;
            review(state, call, &login, &pull)
        }
        ("POST", [_, "comments", first, "replies"]) => {
            let reply = state.add_reply(id(first)?, &login, &text(call, "body", 65_536)?);
            Ok(Reply::json(201, state.comment_json(&reply)))
        }
        ("PATCH", [number]) if call.body["state"] == "closed" => {
            let number = find(number)?.number;
            state.close(number);
            Ok(Reply::json(200, state.pull_json(&state.issues[&number])))
        }
        ("PATCH", [number]) => {
            let number = find(number)?.number;
            state.edit_body(number, &text(call, "body", 65_536)?, &login);
            state.issue(number).title = text(call, "title", 256)?;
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

/// One comment on a line that the diff does not show spoils the whole review.
fn review(state: &mut State, call: &Call, login: &str, pull: &Issue) -> Answer {
    let range = format!("{}...{}", state.commits_of(pull.pull.as_ref().unwrap()).0, text(call, "commit_id", 40)?);
    let comments = call.body["comments"].as_array().cloned().unwrap_or_default();
    let place = |comment: &Value| (comment["path"].as_str().unwrap().to_owned(), comment["line"].as_u64().unwrap());
    for (path, line) in comments.iter().map(place) {
        let diff = state.repository.git(&["diff", &range, "--", &path]);
        let shows_line = |hunk: &str| {
            let lines = hunk.split(['+', '@']).nth(3).unwrap().trim();
            let (start, count) = lines.split_once(',').unwrap_or((lines, "1"));
            line.checked_sub(start.parse().unwrap()).is_some_and(|offset| offset < count.parse().unwrap())
        };
        if !diff.lines().filter(|line| line.starts_with("@@")).any(shows_line) {
            return Err(Reply::error(422, "Line could not be resolved"));
        }
    }
    let review = state.add(
        pull.number,
        Some(login),
        &text(call, "body", 65_536)?,
        Place::Review { event: text(call, "event", 20)? },
    );
    for comment in &comments {
        let (path, line) = place(comment);
        state.add_inline(pull.number, login, &path, (line, line), comment["body"].as_str().unwrap());
    }
    Ok(Reply::json(200, state.comment_json(&review)))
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
