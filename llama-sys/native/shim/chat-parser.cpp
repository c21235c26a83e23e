#include "chat-parser.h"

#include "common/chat-auto-parser-helpers.h"
#include "common/chat-peg-parser.h"

using json = common_json;
using id   = common_peg_parser_id;
using tags = common_chat_peg_builder;

// The arena's friend.
struct lrs_parser_editor {
    static id add(common_peg_arena & parser, common_peg_parser_variant node) { return parser.add_parser(std::move(node)); }
};

namespace {

constexpr auto add = lrs_parser_editor::add;

template <typename... Visitors> struct overloaded : Visitors... { using Visitors::operator()...; };
template <typename... Visitors> overloaded(Visitors...) -> overloaded<Visitors...>;

// Calls `edit` with each tag that the parser has now, and its id.
template <typename Edit> void for_each_tag(common_peg_arena & parser, Edit edit) {
    for (id node = 0, count = parser.size(); node < count; node++) {
        if (const auto * tag = std::get_if<common_peg_tag_parser>(&parser.get(node))) {
            // A copy, since adding a node moves the others.
            edit(common_peg_tag_parser(*tag), node);
        }
    }
}

id skip_rules(const common_peg_arena & parser, id node) {
    while (const auto * rule = std::get_if<common_peg_rule_parser>(&parser.get(node))) {
        node = rule->child;
    }
    return node;
}

std::string leading_space(const std::string & text) {
    return text.substr(0, text.size() - trim_leading_whitespace(text).size());
}

void make_leading_space_optional(common_peg_arena & parser, id node) {
    const auto *      literal = std::get_if<common_peg_literal_parser>(&parser.get(node));
    const std::string text    = literal ? literal->literal : "";
    const std::string space   = leading_space(text);
    if (space.empty() || space == text) {
        return;
    }
    const id optional = add(parser, common_peg_repetition_parser{ add(parser, common_peg_literal_parser{ space }), 0, 1 });
    const id rest     = add(parser, common_peg_literal_parser{ text.substr(space.size()) });
    parser.get(node)  = common_peg_sequence_parser{ { optional, rest } };
}

void stop_at_bare_tags(common_peg_until_parser & until) {
    std::set<std::string> delimiters;
    for (const std::string & delimiter : until.delimiters) {
        const std::string tag = trim_whitespace(delimiter);
        delimiters.insert(tag.empty() ? delimiter : tag);
        delimiters.insert(leading_space(delimiter) + tag);
    }
    until.delimiters.assign(delimiters.begin(), delimiters.end());
}

json limit(int count) {
    return count < 0 ? json() : json(count);
}

}

void lrs::prefer_strings(common_peg_arena & parser) {
    for (id node = 0; node < parser.size(); node++) {
        // Upstream tries JSON first, and names the rule for a string as the grammar of both.
        if (const auto * either = std::get_if<common_peg_gbnf_parser>(&parser.get(node)); either && parser.has_rule(either->grammar)) {
            parser.get(node) = common_peg_sequence_parser{ { parser.get_rule(either->grammar) } };
        }
    }
}

void lrs::allow_any_call_id(common_peg_arena & parser) {
    const std::string trial_id = "call00001";
    for (id node = 0, count = parser.size(); node < count; node++) {
        const auto *      literal = std::get_if<common_peg_literal_parser>(&parser.get(node));
        const std::string text    = literal ? literal->literal : "";
        const size_t      start   = text.find(trial_id);
        // A marker has its brackets. A tool or an argument may be named like the id.
        if (start == std::string::npos || text.find('<') == std::string::npos) {
            continue;
        }
        const common_peg_chars_parser any_id{ "", { { '0', '9' }, { 'A', 'Z' }, { 'a', 'z' }, { '_', '_' }, { '-', '-' } }, false, 1, 64 };
        const id before  = add(parser, common_peg_literal_parser{ text.substr(0, start) });
        const id middle  = add(parser, any_id);
        const id after   = add(parser, common_peg_literal_parser{ text.substr(start + trial_id.size()) });
        parser.get(node) = common_peg_sequence_parser{ { before, middle, after } };
    }
}

void lrs::loosen_closing_tags(common_peg_arena & parser) {
    for_each_tag(parser, [&](const common_peg_tag_parser & tag, id) {
        const id child = skip_rules(parser, tag.child);
        if (tag.tag == tags::TOOL_ARG_CLOSE) {
            make_leading_space_optional(parser, child);
        } else if (auto * until = std::get_if<common_peg_until_parser>(&parser.get(child)); until && tag.tag == tags::TOOL_ARG_STRING_VALUE) {
            stop_at_bare_tags(*until);
        }
    });
}

void lrs::loosen_values(common_peg_arena & parser) {
    for_each_tag(parser, [&](common_peg_tag_parser tag, id node) {
        const bool is_argument = tag.tag == tags::TOOL_ARG_VALUE;
        if (!is_argument && !std::holds_alternative<common_peg_schema_parser>(parser.get(tag.child))) {
            return;
        }
        if (is_argument && !std::holds_alternative<common_peg_until_parser>(parser.get(tag.child))) {
            common_peg_choice_parser choice{ { tag.child } };
            for (const char * word : { "True", "False", "None" }) {
                choice.children.push_back(add(parser, common_peg_literal_parser{ word }));
            }
            tag.child = add(parser, choice);
        }
        const id space = add(parser, common_peg_space_parser{}), value = add(parser, tag);
        parser.get(node) = common_peg_sequence_parser{ { space, value } };
    });
}

json lrs::export_parser(const common_peg_arena & parser) {
    std::vector<id> pending{ parser.root() };
    std::set<id>    seen{ parser.root() };

    const auto link = [&](id child) {
        if (seen.insert(child).second) {
            pending.push_back(child);
        }
        return child;
    };
    const auto list = [&](const char * kind, const std::vector<id> & children) {
        json ids = json::array();
        for (id child : children) {
            ids.push_back(link(child));
        }
        return json{ { "kind", kind }, { "children", ids } };
    };
    const auto empty    = [&](const auto &) { return list("sequence", {}); };
    const auto describe = overloaded{
        [&](const common_peg_epsilon_parser & p) { return empty(p); },
        [&](const common_peg_start_parser & p) { return empty(p); },
        [&](const common_peg_end_parser & p) { return empty(p); },
        // A grammar has no look-ahead.
        [&](const common_peg_and_parser & p) { return empty(p); },
        [&](const common_peg_not_parser & p) { return empty(p); },
        [&](const common_peg_sequence_parser & p) { return list("sequence", p.children); },
        [&](const common_peg_choice_parser & p) { return list("choice", p.children); },
        [&](const common_peg_atomic_parser & p) { return list("sequence", { p.child }); },
        [&](const common_peg_ac_parser & p) { return list("sequence", { p.child }); },
        [&](const common_peg_gbnf_parser & p) { return p.grammar.empty() ? empty(p) : list("sequence", { p.child }); },
        [&](const common_peg_ref_parser & p) { return list("sequence", { parser.get_rule(p.name) }); },
        [&](const common_peg_space_parser &) { return json{ { "kind", "space" } }; },
        [&](const common_peg_schema_parser &) { return json{ { "kind", "schema" } }; },
        [&](const common_peg_any_parser &) { return json{ { "kind", "any" } }; },
        [&](const common_peg_literal_parser & p) { return json{ { "kind", "literal" }, { "text", p.literal } }; },
        [&](const common_peg_string_parser & p) { return json{ { "kind", "string" }, { "quote", std::string(1, p.delimiter) } }; },
        [&](const common_peg_until_parser & p) { return json{ { "kind", "until" }, { "delimiters", p.delimiters } }; },
        [&](const common_peg_tag_parser & p) { return json{ { "kind", "tag" }, { "name", p.tag }, { "child", link(p.child) } }; },
        [&](const common_peg_rule_parser & p) {
            return json{ { "kind", "rule" }, { "name", p.name }, { "child", link(p.child) }, { "is_calls", p.trigger } };
        },
        [&](const common_peg_repetition_parser & p) {
            return json{ { "kind", "repeat" }, { "child", link(p.child) }, { "min", p.min_count }, { "max", limit(p.max_count) } };
        },
        [&](const common_peg_chars_parser & p) {
            json ranges = json::array();
            for (const auto & range : p.ranges) {
                ranges.push_back(json::array({ range.start, range.end }));
            }
            return json{ { "kind", "class" }, { "ranges", ranges }, { "negated", p.negated }, { "min", p.min_count }, { "max", limit(p.max_count) } };
        },
    };

    json nodes = json::array();
    while (!pending.empty()) {
        const id node = pending.back();
        pending.pop_back();
        nodes.push_back(json::array({ node, std::visit(describe, parser.get(node)) }));
    }
    return json{ { "root", parser.root() }, { "nodes", nodes } };
}
