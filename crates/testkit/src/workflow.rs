//! Reads a workflow file as GitHub does when it is dispatched.

use std::collections::BTreeMap;

use serde_json::Value;

pub const PATH: &str = ".github/workflows/ai-dev.yml";
pub const SHIPPED: &str = include_str!("../../../.github/workflows/ai-dev.yml");

pub type Inputs = BTreeMap<String, String>;

pub struct Workflow(pub Value);

impl Workflow {
    pub fn parse(yaml: &str) -> Self {
        Self(serde_saphyr::from_str(yaml).unwrap())
    }

    /// The message of GitHub's 422, if it would refuse these inputs.
    pub fn refusal(&self, inputs: &Inputs) -> Option<String> {
        let Some(trigger) = self.0["on"].get("workflow_dispatch") else {
            return Some("Workflow does not have 'workflow_dispatch' trigger".into());
        };
        let declared = trigger["inputs"].as_object().cloned().unwrap_or_default();
        let unexpected: Vec<_> = inputs.keys().filter(|name| !declared.contains_key(*name)).collect();
        let missing = declared.iter().find(|(name, input)| input["required"] == true && !inputs.contains_key(*name));
        if !unexpected.is_empty() {
            Some(format!("Unexpected inputs provided: {unexpected:?}"))
        } else if let Some((name, _)) = missing {
            Some(format!("Required input '{name}' not provided"))
        } else {
            (serde_json::to_string(inputs).unwrap().len() > 65_535).then(|| "inputs are too large.".into())
        }
    }

    pub fn title(&self, inputs: &Inputs) -> String {
        let mut pieces = self.0["run-name"].as_str().or(self.0["name"].as_str()).unwrap_or_default().split("${{");
        let start = pieces.next().unwrap().to_owned();
        pieces.fold(start, |title, piece| {
            let (expression, after) = piece.split_once("}}").unwrap();
            format!("{title}{}{after}", evaluate(expression, inputs))
        })
    }

    /// What the job's `GITHUB_TOKEN` may do.
    pub fn permissions(&self, job: &str) -> BTreeMap<String, String> {
        serde_json::from_value(self.0["jobs"][job]["permissions"].clone()).unwrap()
    }

    pub fn job_mentions(&self, job: &str, text: &str) -> bool {
        self.0["jobs"][job].to_string().contains(text) || self.0["env"].to_string().contains(text)
    }
}

/// As much of the expression language as a title needs: `||`, strings, `inputs.NAME` and `fromJSON(...).NAME`.
fn evaluate(expression: &str, inputs: &Inputs) -> String {
    let expression = expression.trim();
    let is_outside_brackets =
        |at: &usize| expression[..*at].matches('(').count() == expression[..*at].matches(')').count();
    if let Some(at) = expression.match_indices("||").map(|(at, _)| at).find(is_outside_brackets) {
        let left = evaluate(&expression[..at], inputs);
        return if left.is_empty() { evaluate(&expression[at + 2..], inputs) } else { left };
    }
    if let Some((json, field)) = expression.strip_prefix("fromJSON(").and_then(|call| call.rsplit_once(").")) {
        let value: Value = serde_json::from_str(&evaluate(json, inputs)).unwrap_or_default();
        return value[field].as_str().unwrap_or_default().to_owned();
    }
    match expression.strip_prefix("inputs.") {
        Some(name) => inputs.get(name).cloned().unwrap_or_default(),
        None => expression
            .strip_prefix('\'')
            .and_then(|text| text.strip_suffix('\''))
            .expect("a known expression")
            .to_owned(),
    }
}
