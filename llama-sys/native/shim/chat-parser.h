// Adapts the parser that upstream derives from a chat template, and exports it as a grammar.
#pragma once

#include "common/peg-parser.h"

namespace lrs {

// Reads an argument that may be a string as one. Its schema decides the type afterwards.
void prefer_strings(common_peg_arena & parser);

// Allows any id before a call's name, where upstream takes the id of its trial call for a marker.
void allow_any_call_id(common_peg_arena & parser);

// Lets a tagged argument end at its closing tag, with or without the newline before that.
void loosen_closing_tags(common_peg_arena & parser);

// The nodes that the root reaches, by their ids, in the shapes of `Node` in llama/src/chat/syntax.rs.
common_json export_parser(const common_peg_arena & parser);

// Lets the parser read what our grammar allows in a schema's place: whitespace first, and
// Python's `True`, `False` and `None`.
void loosen_values(common_peg_arena & parser);

}
