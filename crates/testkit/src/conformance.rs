//! Holds the fake's traffic, in both directions, against GitHub's official description (npm `@octokit/openapi`).

use std::{
    collections::HashMap,
    fs,
    sync::{Arc, Mutex, OnceLock},
};

use jsonschema::Validator;
use serde_json::{Value, json};

use crate::{
    github::{Delivery, Exchange},
    tools,
};

pub struct Description {
    document: Value,
    validators: Mutex<HashMap<String, Arc<Validator>>>,
}

impl Description {
    pub fn load() -> Option<&'static Self> {
        static DESCRIPTION: OnceLock<Option<Description>> = OnceLock::new();
        let read = || {
            let json = fs::read(tools::package("openapi/generated/api.github.com.json")?).unwrap();
            Some(Self { document: serde_json::from_slice(&json).unwrap(), validators: Mutex::default() })
        };
        DESCRIPTION.get_or_init(read).as_ref()
    }

    /// What is wrong with a REST call or with the answer that it got.
    pub fn exchange_problems(&self, exchange: &Exchange) -> Vec<String> {
        let Exchange { method, path, status, .. } = exchange;
        if ["/graphql", "/storage/", "/acme/"].iter().any(|outside| path.starts_with(outside)) {
            return Vec::new();
        }
        let Some((template, operation)) = self.operation(method, path) else {
            return vec![format!("{method} {path}: no such operation")];
        };
        let parameters =
            operation["parameters"].as_array().into_iter().flatten().map(|parameter| self.resolve(parameter));
        let known: Vec<_> =
            parameters.filter(|parameter| parameter["in"] == "query").map(|parameter| &parameter["name"]).collect();
        let mut problems: Vec<_> = exchange
            .query
            .keys()
            .filter(|name| !known.contains(&&json!(name)))
            .map(|name| format!("no parameter `{name}`"))
            .collect();

        if let Some(schema) = operation.pointer("/requestBody/content/application~1json/schema") {
            problems.extend(self.validate(&format!("{method} {template}"), schema, &exchange.request));
            let fields = exchange.request.as_object().into_iter().flatten().map(|(name, _)| name);
            problems.extend(
                fields.filter(|name| schema["properties"].get(name).is_none()).map(|name| format!("no field `{name}`")),
            );
        }
        // The description lists few of the errors that GitHub sends.
        match operation["responses"].get(status.to_string()).map(|response| self.resolve(response)) {
            None if *status < 400 => problems.push(format!("no answer {status}")),
            response => {
                let schema = response.and_then(|response| response.pointer("/content/application~1json/schema"));
                problems.extend(schema.into_iter().flat_map(|schema| {
                    self.validate(&format!("{method} {template} {status}"), schema, &exchange.response)
                }));
            }
        }
        // GitHub sends null for a deleted fork, though its description does not admit it.
        problems
            .retain(|problem| !(problem.starts_with("at `/head/repo`") && exchange.response["head"]["repo"].is_null()));
        problems.into_iter().map(|problem| format!("{method} {path}: {problem}")).collect()
    }

    pub fn delivery_problems(&self, delivery: &Delivery) -> Vec<String> {
        let name = format!("{}-{}", delivery.event, delivery.payload["action"].as_str().unwrap()).replace('_', "-");
        let schema =
            &self.document["x-webhooks"][&name]["post"]["requestBody"]["content"]["application/json"]["schema"];
        assert!(schema.is_object(), "there is no webhook {name}");
        self.validate(&name, schema, &delivery.payload)
            .into_iter()
            .map(|problem| format!("{name}: {problem}"))
            .collect()
    }

    /// Of the templates that fit, the one with the fewest variables.
    fn operation(&self, method: &str, path: &str) -> Option<(&String, &Value)> {
        let fits = |template: &str| {
            let (wanted, given) = (template.split('/'), path.split('/'));
            // A branch or a file may have slashes in its name.
            let takes_rest = template.ends_with("/branches/{branch}") || template.ends_with("/contents/{path}");
            (wanted.clone().count() == given.clone().count()
                || (takes_rest && wanted.clone().count() < given.clone().count()))
                && wanted.zip(given).all(|(wanted, given)| wanted == given || wanted.starts_with('{'))
        };
        let paths = self.document["paths"].as_object()?.iter().filter(|(template, _)| fits(template));
        let operations = paths.filter_map(|(template, item)| Some((template, item.get(method.to_lowercase())?)));
        operations.min_by_key(|(template, _)| template.matches('{').count())
    }

    fn validate(&self, key: &str, schema: &Value, instance: &Value) -> Vec<String> {
        let compile = || {
            Arc::new(
                jsonschema::draft4::options().should_validate_formats(true).build(&self.json_schema(schema)).unwrap(),
            )
        };
        let validator = self.validators.lock().unwrap().entry(key.to_owned()).or_insert_with(compile).clone();
        validator
            .iter_errors(instance)
            .map(|error| format!("at `{}`: {}", error.instance_path(), error.masked()))
            .collect()
    }

    fn resolve<'a>(&'a self, value: &'a Value) -> &'a Value {
        value["$ref"].as_str().map_or(value, |pointer| self.document.pointer(&pointer[1..]).unwrap())
    }

    /// OpenAPI 3.0 differs from JSON Schema in how it allows null.
    fn json_schema(&self, schema: &Value) -> Value {
        let schema = self.resolve(schema);
        let convert = |(keyword, value): (&String, &Value)| {
            let converted = match (keyword.as_str(), value) {
                ("properties", Value::Object(fields)) => {
                    fields.iter().map(|(name, field)| (name, self.json_schema(field))).collect()
                }
                ("allOf" | "anyOf" | "oneOf", Value::Array(parts)) => {
                    parts.iter().map(|part| self.json_schema(part)).collect()
                }
                ("items" | "additionalProperties", Value::Object(_)) => self.json_schema(value),
                ("required", Value::Array(names)) if names.is_empty() => return None,
                _ => value.clone(),
            };
            Some((keyword.clone(), converted))
        };
        let converted: Value = schema.as_object().unwrap().iter().filter_map(convert).collect();
        match schema["nullable"] == true {
            true => json!({"anyOf": [{"type": "null"}, converted]}),
            false => converted,
        }
    }
}
