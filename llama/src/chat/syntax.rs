//! The syntax of a template's answers, as llama.cpp's parser for them describes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};

pub(super) type NodeId = usize;

// Some of the tags that llama.cpp's parsers give to parts of an answer.
pub(super) const ARGUMENTS: &str = "tool-args";
pub(super) const ARGUMENT: &str = "tool-arg";
pub(super) const ARGUMENT_NAME: &str = "tool-arg-name";
pub(super) const ARGUMENT_CLOSE: &str = "tool-arg-close";
pub(super) const ITEM: &str = "tool-arg-item";
pub(super) const JSON_VALUE: &str = "tool-arg-value";
/// A value with no quotes round it, which reaches to its closing tag.
pub(super) const BARE_VALUE: &str = "tool-arg-string-value";

/// A parsing expression grammar, without its look-aheads. `native/shim/chat-parser.cpp` writes it.
#[derive(Debug, Deserialize)]
pub(super) struct Syntax {
    pub root: NodeId,
    #[serde(deserialize_with = "from_pairs")]
    nodes: BTreeMap<NodeId, Node>,
}

fn from_pairs<'de, D: Deserializer<'de>>(pairs: D) -> Result<BTreeMap<NodeId, Node>, D::Error> {
    Vec::<(NodeId, Node)>::deserialize(pairs).map(BTreeMap::from_iter)
}

#[derive(Debug, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(super) enum Node {
    Sequence {
        children: Vec<NodeId>,
    },
    Choice {
        children: Vec<NodeId>,
    },
    Repeat {
        child: NodeId,
        min: usize,
        max: Option<usize>,
    },
    Rule {
        name: String,
        child: NodeId,
        /// Whether the tool calls of an answer may start here.
        is_calls: bool,
    },
    Tag {
        name: String,
        child: NodeId,
    },
    Literal {
        text: String,
    },
    Class {
        ranges: Vec<(u32, u32)>,
        negated: bool,
        min: usize,
        max: Option<usize>,
    },
    /// Text that holds none of the delimiters.
    Until {
        delimiters: Vec<String>,
    },
    /// What stands between the quotes of a string.
    String {
        quote: char,
    },
    /// JSON that follows the schema of the answer, or of a tool's arguments.
    Schema,
    Space,
    Any,
}

impl Syntax {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[&id]
    }

    /// The rules at which tool calls start.
    pub fn calls(&self) -> impl Iterator<Item = NodeId> {
        let starts_calls = |node: &Node| matches!(node, Node::Rule { is_calls: true, .. });
        let nodes = self.nodes.iter();
        nodes.filter_map(move |(&id, node)| starts_calls(node).then_some(id))
    }

    pub fn has_schema(&self) -> bool {
        self.nodes.values().any(|node| matches!(node, Node::Schema))
    }

    /// Whether strings are written without quotes, so that `null` and `"null"` look alike.
    pub fn has_bare_values(&self) -> bool {
        let is_bare = |node: &Node| matches!(node, Node::Tag { name, .. } if name == BARE_VALUE);
        self.nodes.values().any(is_bare)
    }

    /// The name of the argument that starts at this node.
    pub fn argument_name(&self, id: NodeId) -> Option<&str> {
        match self.node(id) {
            Node::Tag { name, child } if name == ARGUMENT_NAME => match self.node(*child) {
                Node::Literal { text } => Some(text),
                _ => None,
            },
            Node::Tag { child, .. } => self.argument_name(*child),
            Node::Sequence { children } => children.iter().find_map(|&id| self.argument_name(id)),
            _ => None,
        }
    }

    /// The name of the rule that this node consists of.
    pub fn lone_rule(&self, id: NodeId) -> Option<&str> {
        match self.node(id) {
            Node::Rule { name, .. } => Some(name),
            Node::Sequence { children } if let [child] = children[..] => self.lone_rule(child),
            _ => None,
        }
    }

    pub fn find_rule(&self, wanted: &str) -> Option<NodeId> {
        let is_wanted = |node: &Node| matches!(node, Node::Rule { name, .. } if name == wanted);
        let mut nodes = self.nodes.iter();
        nodes.find_map(|(&id, node)| is_wanted(node).then_some(id))
    }
}
