//! A tool's JSON Schema: checking arguments against it, and checking the policy against it.

use serde_json::Value;

use super::diagnostic::{Diagnostic, closest};
use super::document::At;
use crate::json;

pub(crate) struct Parameters {
    pub(crate) schema: Value,
    validator: Result<jsonschema::Validator, String>,
}

/// A name that a schema does not declare, and the names that it does.
pub(super) struct Undeclared<'a> {
    pub(super) name: &'a str,
    pub(super) declared: Vec<&'a str>,
}

impl Parameters {
    /// References to other files or to the network are never followed: such a schema takes no arguments.
    pub(super) fn new(schema: Value) -> Self {
        Self { validator: jsonschema::validator_for(&schema).map_err(|error| error.to_string()), schema }
    }

    /// What is wrong with the arguments. It quotes no value, since one may be a restored placeholder.
    pub(crate) fn violations(&self, arguments: &Value) -> Option<String> {
        let validator = match &self.validator {
            Ok(validator) if validator.is_valid(arguments) => return None,
            Ok(validator) => validator,
            Err(cause) => return Some(format!("the tool's schema cannot be used: {}", json::excerpt(cause))),
        };
        let describe = |error: jsonschema::ValidationError<'_>| {
            let path = error.instance_path().to_string().trim_start_matches('/').replace('/', ".");
            let name = if path.is_empty() {
                "the arguments".to_owned()
            } else {
                format!("`{}`", json::excerpt(&path))
            };
            json::excerpt(&error.masked_with(name).to_string()).into_owned()
        };
        Some(validator.validate(arguments).err().map(describe).unwrap_or_default())
    }

    pub(super) fn check(&self, at: At<'_>, problems: &mut Vec<Diagnostic>) {
        if let Err(cause) = &self.validator {
            problems.push(
                at.name()
                    .error(format!("this is not a JSON Schema that can be used: {cause}"))
                    .help("check its types and keywords; a `$ref` must point inside it"),
            );
        }
        check_keywords(&self.schema, at, problems);
    }

    /// The first step of `path` that the schema rules out. A schema that leaves room for more names does not.
    pub(super) fn lacks<'a>(&'a self, path: &'a [String]) -> Option<Undeclared<'a>> {
        let mut schema = &self.schema;
        for name in path {
            if let Some(items) = schema.get("items").filter(|_| name == "*" || name.parse::<usize>().is_ok())
            {
                schema = items;
                continue;
            }
            let properties = schema.get("properties")?.as_object().filter(|_| name != "*")?;
            let is_open = || {
                schema.get("additionalProperties").is_some_and(|more| *more != false)
                    || ["$ref", "allOf", "anyOf", "oneOf", "if", "patternProperties"]
                        .iter()
                        .any(|key| schema.get(key).is_some())
                    || schema
                        .get("required")
                        .is_some_and(|required| json::scalars(required).contains(&&**name))
            };
            match properties.get(name) {
                Some(property) => schema = property,
                None if is_open() => return None,
                None => {
                    return Some(Undeclared {
                        name,
                        declared: properties.keys().map(String::as_str).collect(),
                    });
                }
            }
        }
        None
    }
}

const KEYWORDS: &str = "$anchor $comment $defs $id $ref $schema additionalItems additionalProperties allOf anyOf \
    const contains contentEncoding contentMediaType default definitions dependencies dependentRequired \
    dependentSchemas deprecated description else enum example examples exclusiveMaximum exclusiveMinimum format \
    if items maxContains maxItems maxLength maxProperties maximum minContains minItems minLength minProperties \
    minimum multipleOf name not nullable oneOf pattern patternProperties prefixItems properties propertyNames \
    readOnly required then title type unevaluatedItems unevaluatedProperties uniqueItems writeOnly";

/// JSON Schema ignores a keyword that it does not know, so a misspelt one would check nothing.
fn check_keywords(schema: &Value, at: At<'_>, problems: &mut Vec<Diagnostic>) {
    for (key, value) in schema.as_object().into_iter().flatten() {
        let at = at.key(key);
        match (key.as_str(), value) {
            ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(schemas)) => {
                schemas.iter().for_each(|(name, schema)| check_keywords(schema, at.key(name), problems));
            }
            ("allOf" | "anyOf" | "oneOf" | "prefixItems", Value::Array(schemas)) => {
                schemas
                    .iter()
                    .zip(0..)
                    .for_each(|(schema, index)| check_keywords(schema, at.index(index), problems));
            }
            ("items" | "additionalProperties" | "not" | "if" | "then" | "else" | "contains", _) => {
                check_keywords(value, at, problems);
            }
            _ if key.starts_with("x-") || toolbooth_detect::words::is_one_of(key, KEYWORDS) => {}
            _ => {
                let message = format!("unknown JSON Schema keyword `{key}`");
                problems.push(match closest(key, KEYWORDS.split_whitespace()) {
                    Some(keyword) => at.name().error(message).help(format!("did you mean `{keyword}`?")),
                    None => at.name().warning(message).help("it checks nothing"),
                });
            }
        }
    }
}
