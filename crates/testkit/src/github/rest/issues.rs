//! Issues and their comments.

use super::{Answer, id, page, text};
use crate::github::{
    http::{Call, Reply},
    state::{Place, State},
};

pub fn serve(state: &mut State, call: &Call, method: &str, path: &[&str]) -> Answer {
    let number = match path {
        ["comments", comment, ..] => {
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
            state.edit_comment(id(comment)?, &text(call, "body", 65_536)?);
            let comment = state.comment(id(comment)?).clone();
            Ok(Reply::json(200, state.comment_json(&comment)))
        }
        ("POST", ["comments", comment, "reactions"]) => {
            react(state, call, &login, id(comment)?, |place| *place == Place::Conversation)
        }
        ("GET", [_]) => Ok(Reply::json(200, state.issue_json(&issue))),
        ("PATCH", [_]) if call.body["state"] == "closed" => {
            state.close(number);
            Ok(Reply::json(200, state.issue_json(&state.issues[&number])))
        }
        ("GET", [_, "events"]) => Ok(page(state, call, issue.events, None)),
        ("GET", [_, "comments"]) => {
            let comments =
                state.comments.iter().filter(|comment| comment.issue == number && comment.place == Place::Conversation);
            Ok(page(state, call, comments.map(|comment| state.comment_json(comment)).collect(), None))
        }
        ("POST", [_, "comments"]) => {
            let comment = state.add_comment(number, Some(&login), &text(call, "body", 65_536)?);
            Ok(Reply::json(201, state.comment_json(&comment)))
        }
        _ => Err(Reply::not_found()),
    }
}

pub fn react(state: &mut State, call: &Call, login: &str, comment: u64, is_kind: fn(&Place) -> bool) -> Answer {
    let comment = state
        .comments
        .iter_mut()
        .find(|known| known.id == comment && is_kind(&known.place))
        .ok_or_else(Reply::not_found)?;
    comment.has_eyes = call.body["content"] == "eyes";
    Ok(Reply::json(201, state.reaction_json(login)))
}
