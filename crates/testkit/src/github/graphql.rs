//! The few GraphQL operations that the fake knows, told apart by their fields.

use serde_json::{Value, json};

use super::{
    http::{Call, Reply},
    state::{Comment, Place, State},
};

type Answer = Result<Value, &'static str>;

pub fn serve(state: &mut State, call: &Call) -> Result<Reply, Reply> {
    call.needs("metadata:read")?;
    let query = call.body["query"].as_str().unwrap_or_default();
    let answer = match query.starts_with("mutation") {
        true => mutate(state, call, query),
        false => read(state, call, query),
    };
    // GraphQL reports a failure with 200.
    Ok(Reply::json(
        200,
        answer.map_or_else(
            |message| json!({"data": null, "errors": [{"message": message}]}),
            |data| json!({"data": data}),
        ),
    ))
}

fn needs(call: &Call, permission: &str) -> Result<String, &'static str> {
    call.needs(permission).map_err(|_| "Resource not accessible by integration")
}

fn node_id(call: &Call, prefix: &str) -> Result<u64, &'static str> {
    call.body["variables"]["id"]
        .as_str()
        .and_then(|id| id.strip_prefix(prefix)?.parse().ok())
        .ok_or("Could not resolve to a node")
}

fn mutate(state: &mut State, call: &Call, query: &str) -> Answer {
    needs(call, "pull-requests:write")?;
    let known = ["convertPullRequestToDraft", "markPullRequestReadyForReview", "addReaction"];
    let mutation = known.into_iter().find(|name| query.contains(name)).ok_or("the fake does not know this mutation")?;
    match mutation {
        "addReaction" => state.comment(node_id(call, "C_")?).has_eyes = query.contains("EYES"),
        _ => state.pull(node_id(call, "PR_")?).draft = mutation == known[0],
    }
    Ok(json!({mutation: {"clientMutationId": null}}))
}

fn read(state: &State, call: &Call, query: &str) -> Answer {
    let after = call.body["variables"]["after"].as_str();
    if query.contains("node(id:") {
        needs(call, "pull-requests:read")?;
        return Ok(json!({"node": {"list": thread_page(state, node_id(call, "T_")?, after, 100)}}));
    }
    let issue = call.body["variables"]["number"].as_u64().and_then(|number| state.issues.get(&number));
    let issue = issue.ok_or("Could not resolve to an issue or pull request")?;
    needs(call, if issue.pull.is_some() { "pull-requests:read" } else { "issues:read" })?;
    let here = |wanted: fn(&Place) -> bool| {
        state
            .comments
            .iter()
            .filter(|comment| comment.issue == issue.number && wanted(&comment.place))
            .collect::<Vec<_>>()
    };
    let remark = |comment: &Comment| remark_json(state, comment);
    let subject = match query.split_once("list: ").and_then(|(_, rest)| rest.split('(').next()) {
        // A fragment on another type selects nothing.
        Some(_) if query.contains("... on PullRequest {") != issue.pull.is_some() => json!({}),
        Some("comments") => {
            json!({"list": page(state, &here(|place| *place == Place::Conversation), after, 100, remark)})
        }
        Some("reviews") => {
            json!({"list": page(state, &here(|place| matches!(place, Place::Review { .. })), after, 100, remark)})
        }
        Some("reviewThreads") => {
            let firsts = here(|place| matches!(place, Place::Inline { reply_to: None, .. }));
            json!({"list": page(state, &firsts, after, 100, |first| thread_json(state, first))})
        }
        Some(_) => return Err("the fake does not know this list"),
        None => {
            let editor = issue.last_edit.as_ref().map(|(_, by)| json!({"databaseId": state.user_json(by)["id"]}));
            json!({"lastEditedAt": issue.last_edit.as_ref().map(|(at, _)| at), "editor": editor})
        }
    };
    Ok(json!({"repository": {"subject": subject}}))
}

fn page(
    state: &State,
    items: &[&Comment],
    after: Option<&str>,
    size: usize,
    node: impl Fn(&Comment) -> Value,
) -> Value {
    let start: usize = after.map_or(0, |cursor| cursor.parse().unwrap());
    let end = items.len().min(start + size.min(state.max_page_size));
    let nodes: Vec<_> = items[start..end].iter().map(|item| node(item)).collect();
    json!({"nodes": nodes, "pageInfo": {"hasNextPage": end < items.len(), "endCursor": (end > start).then(|| end.to_string())}})
}

fn thread_page(state: &State, first: u64, after: Option<&str>, size: usize) -> Value {
    page(state, &state.thread(first), after, size, |comment| remark_json(state, comment))
}

fn thread_json(state: &State, first: &Comment) -> Value {
    let Place::Inline { path, lines, .. } = &first.place else {
        unreachable!("a thread starts with an inline comment")
    };
    json!({
        "id": format!("T_{}", first.id), "isResolved": first.resolved, "path": path, "line": lines.1, "originalLine": lines.1,
        "startLine": (lines.0 != lines.1).then_some(lines.0), "comments": thread_page(state, first.id, None, 50),
    })
}

fn remark_json(state: &State, comment: &Comment) -> Value {
    // GraphQL leaves the suffix off an App's login.
    let author = comment.author.as_deref().map(|login| {
        let user = state.user_json(login);
        json!({"__typename": user["type"], "login": login.trim_end_matches("[bot]"), "databaseId": user["id"]})
    });
    json!({
        "fullDatabaseId": comment.id.to_string(), "author": author, "body": comment.body, "url": state.comment_url(comment),
        "publishedAt": comment.created_at, "lastEditedAt": comment.edited_at, "isMinimized": false,
    })
}
