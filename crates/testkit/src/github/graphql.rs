//! The few GraphQL operations that the fake knows, told apart by their fields.

use serde_json::{Value, json};

use super::{
    http::{Call, Reply},
    state::State,
};

pub fn serve(state: &mut State, call: &Call) -> Result<Reply, Reply> {
    call.needs("metadata:read")?;
    // GraphQL reports a failure with 200.
    Ok(Reply::json(
        200,
        match answer(state, call) {
            Ok(data) => json!({"data": data}),
            Err(message) => json!({"data": null, "errors": [{"message": message}]}),
        },
    ))
}

fn answer(state: &mut State, call: &Call) -> Result<Value, &'static str> {
    let (query, variables) = (call.body["query"].as_str().unwrap_or_default(), &call.body["variables"]);
    let needs = |permission| call.needs(permission).map_err(|_| "Resource not accessible by integration");
    if query.contains("lastEditedAt") {
        needs("issues:read")?;
        let issue = variables["number"].as_u64().and_then(|number| state.issues.get(&number));
        let issue = issue.filter(|issue| issue.pull.is_none()).ok_or("Could not resolve to an Issue")?;
        let editor = issue.last_edit.as_ref().map(|(_, by)| json!({"databaseId": state.user_json(by)["id"]}));
        return Ok(
            json!({"repository": {"issue": {"lastEditedAt": issue.last_edit.as_ref().map(|(at, _)| at), "editor": editor}}}),
        );
    }
    let mutations = [("convertPullRequestToDraft", true), ("markPullRequestReadyForReview", false)];
    let (mutation, draft) =
        mutations.into_iter().find(|(name, _)| query.contains(name)).ok_or("the fake does not know this query")?;
    needs("pull-requests:write")?;
    let number = variables["id"]
        .as_str()
        .and_then(|id| id.strip_prefix("PR_")?.parse().ok())
        .ok_or("Could not resolve to a node")?;
    state.pull(number).draft = draft;
    Ok(json!({mutation: {"clientMutationId": null}}))
}
