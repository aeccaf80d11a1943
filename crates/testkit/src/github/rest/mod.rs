//! The fake's REST API. Each route names the permission that GitHub asks for.

mod actions;
mod issues;
mod pulls;

use jiff::{SignedDuration, Timestamp};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};

use super::{
    APP_BOT, APP_ID,
    http::{Call, Reply},
    state::State,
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
        // The storage behind a redirect refuses GitHub's credentials.
        ("GET", ["storage", ..]) if call.credential.is_some() => {
            Err(Reply::bytes(403, b"AuthenticationFailed".to_vec()))
        }
        ("GET", ["storage", "logs", job]) => {
            Ok(Reply::bytes(200, state.run(id(job)?).ci.clone().and_then(|ci| ci.log).unwrap().to_vec()))
        }
        ("GET", ["storage", artifact]) => actions::download(state, id(artifact)?),
        ("GET", ["acme", "tools", "releases", "download", ..]) => Ok(Reply::bytes(200, state.release_asset.clone())),
        (method, ["repos", "acme", "widget", "actions", path @ ..]) => actions::serve(state, call, method, path),
        (method, ["repos", "acme", "widget", "issues", path @ ..]) => issues::serve(state, call, method, path),
        (method, ["repos", "acme", "widget", "pulls", path @ ..]) => pulls::serve(state, call, method, path),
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
        ("GET", ["branches", name @ ..]) => {
            call.needs("contents:read")?;
            let (name, _) = form_urlencoded::parse(name.join("/").as_bytes()).into_owned().next().unwrap();
            Ok(Reply::json(200, state.branch_json(&name, &state.repository.head(&name).ok_or_else(Reply::not_found)?)))
        }
        ("GET", ["contents", path @ ..]) => {
            call.needs("contents:read")?;
            let text = state.repository.file(&state.default_branch, &path.join("/")).ok_or_else(Reply::not_found)?;
            Ok(Reply::json(200, state.content_json(&path.join("/"), &text)))
        }
        ("GET", ["activity"]) => {
            call.needs("contents:read")?;
            state.tick();
            let pushes =
                state.pushes.iter().rev().filter(|push| call.query["ref"] == format!("refs/heads/{}", push.branch));
            Ok(page(state, call, pushes.map(|push| state.push_json(push)).collect(), None))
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
