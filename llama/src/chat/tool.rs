//! Functions that a model may call.

use std::sync::Arc;

use schemars::JsonSchema;
use schemars::transform::{RecursiveTransform, ReplaceBoolSchemas, Transform};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::require;
use crate::grammar::{Schema, schema_of};
use crate::{Error, Result};

/// A function that the model may call. The application runs it, and adds a
/// [`Message::tool_result`](crate::Message::tool_result).
///
/// ```
/// #[derive(serde::Deserialize, schemars::JsonSchema)]
/// struct Weather {
///     /// The model reads this comment.
///     city: String,
/// }
/// let tool = llama::Tool::new::<Weather>("weather", "Today's weather in a city")?;
/// # Ok::<(), llama::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Tool {
    name: String,
    description: String,
    pub(super) parameters: Arc<Schema>,
}

impl Tool {
    /// A tool whose arguments are the fields of a struct. Read them with [`ToolCall::parse`].
    pub fn new<Arguments: JsonSchema>(name: &str, description: &str) -> Result<Self> {
        Self::with_schema(name, description, &schema_of::<Arguments>())
    }

    /// A tool whose arguments follow a JSON schema of type `object`.
    ///
    /// The name has 1 to 64 letters, digits, `_`, `-` and `.`. Arguments that break the schema
    /// never reach the application: the reply ends with [`Error::Output`].
    pub fn with_schema(name: &str, description: &str, schema: &Value) -> Result<Self> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        require!(
            (1..=64).contains(&name.len()) && name.chars().all(allowed),
            "a tool's name must be 1 to 64 letters, digits, `_`, `-` and `.`, not {name:?}"
        );
        let parameters = Arc::new(Schema::new(schema)?);
        require!(
            parameters.document.types(schema).contains("object"),
            "the arguments of the tool `{name}` must be a struct or a JSON object"
        );
        Ok(Self {
            name: name.to_owned(),
            description: description.to_owned(),
            parameters,
        })
    }

    /// The name that calls use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// As the template shows it to the model.
    pub(super) fn to_openai(&self, shows_null: bool) -> Value {
        let mut parameters = self.parameters.document.root.clone();
        if let Ok(schema) = <&mut schemars::Schema>::try_from(&mut parameters) {
            // Templates expect every schema to be an object.
            let mut replace = ReplaceBoolSchemas::default();
            replace.skip_additional_properties = true;
            replace.transform(schema);
            if !shows_null {
                RecursiveTransform(remove_null_type).transform(schema);
            }
        }
        self.with_parameters(parameters)
    }

    /// As llama.cpp builds its parser from it.
    pub(super) fn to_outline(&self) -> Value {
        let document = &self.parameters.document;
        let mut outline = document.outline(&document.root);
        outline["type"] = "object".into();
        self.with_parameters(outline)
    }

    fn with_parameters(&self, parameters: Value) -> Value {
        let function =
            json!({"name": self.name, "description": self.description, "parameters": parameters});
        json!({"type": "function", "function": function})
    }
}

fn remove_null_type(schema: &mut schemars::Schema) {
    match schema.get_mut("type") {
        Some(Value::Array(names)) => names.retain(|name| name != "null"),
        Some(name) if name == "null" => drop(schema.remove("type")),
        _ => {}
    }
}

/// A model's request to run a [`Tool`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    /// Ties the result to the call. It is made up when the model gives none.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// A JSON object.
    pub arguments: Value,
}

impl ToolCall {
    /// The arguments, as the type that the tool was defined with.
    pub fn parse<Arguments: DeserializeOwned>(&self) -> Result<Arguments> {
        Arguments::deserialize(&self.arguments).map_err(|error| Error::Output {
            reason: format!("the arguments of `{}`: {error}", self.name),
            text: self.arguments.to_string(),
        })
    }
}
