#include "boundary.h"
#include "common/chat.h"
#include "common/json-schema-to-grammar.h"
#include "lrs-chat.h"

#include <memory>

using json = common_json;
using lrs::guarded;
using lrs::lend;

struct lrs_chat_turn {
    common_chat_params        rendered;
    common_chat_parser_params parser;
};

common_chat_templates * lrs_chat_template_new(const llama_model * model, lrs_text source) {
    return guarded([&] { return common_chat_templates_init(model, lrs::to_string(source)).release(); });
}

void lrs_chat_template_free(common_chat_templates * templates) {
    common_chat_templates_free(templates);
}

lrs_text lrs_chat_template_capabilities(const common_chat_templates * templates) {
    return guarded([&] { return lend(common_chat_templates_get_caps(templates).dump()); });
}

static common_chat_templates_inputs read_request(const json & request) {
    common_chat_templates_inputs inputs;
    inputs.messages            = common_chat_msgs_parse_oaicompat(request.at("messages"));
    inputs.tools               = common_chat_tools_parse_oaicompat(request.at("tools"));
    inputs.tool_choice         = common_chat_tool_choice_parse_oaicompat(request.at("tool_choice").get<std::string>());
    inputs.parallel_tool_calls = request.at("parallel_tool_calls").get<bool>();
    inputs.json_schema         = request.at("schema").get<std::string>();
    inputs.enable_thinking     = request.at("thinking").get<bool>();
    inputs.reasoning_format    = COMMON_REASONING_FORMAT_AUTO;
    return inputs;
}

lrs_chat_turn * lrs_chat_turn_new(const common_chat_templates * templates, const llama_vocab * vocab, lrs_text request) {
    return guarded([&] {
        auto turn      = std::make_unique<lrs_chat_turn>();
        turn->rendered = common_chat_templates_apply(templates, read_request(json::parse(lrs::to_string(request))));
        turn->parser.format            = turn->rendered.format;
        turn->parser.generation_prompt = common_chat_input_tokenize(vocab, turn->rendered.generation_prompt);
        turn->parser.parser            = std::move(turn->rendered.parser);
        return turn.release();
    });
}

void lrs_chat_turn_free(lrs_chat_turn * turn) {
    delete turn;
}

static json describe(const common_grammar_trigger & trigger) {
    switch (trigger.type) {
        case COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN:      return json{ { "pattern", trigger.value } };
        case COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN_FULL: return json{ { "pattern", "^(?:" + trigger.value + ")$" } };
        default:                                       return json{ { "pattern", regex_escape(trigger.value) }, { "word", trigger.value } };
    }
}

lrs_text lrs_chat_turn_describe(const lrs_chat_turn * turn) {
    return guarded([&] {
        const common_chat_params & rendered = turn->rendered;
        json parts = json::array(), triggers = json::array();
        for (const auto & part : rendered.prompt.parts) {
            parts.push_back(json{ { "text", part.text }, { "is_input", part.is_input } });
        }
        for (const auto & trigger : rendered.grammar_triggers) {
            triggers.push_back(describe(trigger));
        }
        return lend(json{
            { "parts", parts },
            { "opening", rendered.generation_prompt },
            { "grammar", rendered.grammar },
            { "triggers", rendered.grammar_lazy ? triggers : json::array() },
            { "stops", rendered.additional_stops },
            { "thinks", rendered.supports_thinking },
            { "thinking_start", rendered.thinking_start_tag },
            { "thinking_ends", rendered.thinking_end_tags },
        }.dump());
    });
}

lrs_text lrs_chat_turn_parse(const lrs_chat_turn * turn, lrs_text answer, const llama_token * tokens, bool partial) {
    return guarded([&] {
        common_chat_input input;
        input.text = lrs::to_string(answer);
        input.tokens.assign(tokens, tokens + answer.size);
        const common_chat_msg message = common_chat_parse(input, partial, turn->parser);
        json calls = json::array();
        for (const auto & call : message.tool_calls) {
            calls.push_back(json{ { "id", call.id }, { "name", call.name }, { "arguments", call.arguments } });
        }
        return lend(json{ { "content", message.content }, { "reasoning", message.reasoning_content }, { "tool_calls", calls } }.dump());
    });
}

lrs_text lrs_schema_to_grammar(lrs_text schema) {
    return guarded([&] { return lend(json_schema_to_grammar(json::parse(lrs::to_string(schema)), true)); });
}
