#include "boundary.h"
#include "chat-parser.h"
#include "common/chat.h"
#include "lrs-chat.h"

#include <ctime>
#include <iomanip>
#include <memory>
#include <sstream>

using json = common_json;
using lrs::guarded;
using lrs::lend;

struct lrs_chat_prompt {
    common_chat_params        rendered;
    common_chat_parser_params parser;
    json                      syntax;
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

static const char * const ISO_TIME = "%Y-%m-%dT%H:%M:%S";

static std::string format_time(const std::tm & time, const char * format) {
    char text[64];
    return { text, std::strftime(text, sizeof(text), format, &time) };
}

lrs_text lrs_local_time() {
    return guarded([] {
        const std::time_t now = std::time(nullptr);
        std::tm           local{};
#ifdef _WIN32
        localtime_s(&local, &now);
#else
        localtime_r(&now, &local);
#endif
        return lend(format_time(local, ISO_TIME));
    });
}

// Templates read the time from `strftime_now`, or from two variables that upstream fills from the clock.
static void read_variables(const json & request, common_chat_templates_inputs & inputs) {
    std::tm            local{};
    std::istringstream text(request.at("time").get<std::string>());
    if (!(text >> std::get_time(&local, ISO_TIME))) {
        throw std::invalid_argument("the time of the conversation is malformed");
    }
    local.tm_isdst = -1;
    inputs.now     = std::chrono::system_clock::from_time_t(std::mktime(&local));
    inputs.chat_template_kwargs["datetime"]    = json(format_time(local, "%b %d %Y")).dump();
    inputs.chat_template_kwargs["date_string"] = json(format_time(local, "%d %b %Y")).dump();
    for (const auto & [name, value] : request.at("variables").items()) {
        inputs.chat_template_kwargs[name] = value.dump();
    }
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
    read_variables(request, inputs);
    // The parser is built from `inputs.tools`. The template shows these in their place.
    if (!inputs.tools.empty()) {
        inputs.chat_template_kwargs["tools"] = request.at("shown_tools").dump();
    }
    return inputs;
}

lrs_chat_prompt * lrs_chat_prompt_new(const common_chat_templates * templates, const llama_vocab * vocab, lrs_text request) {
    return guarded([&] {
        const auto inputs = read_request(json::parse(lrs::to_string(request)));
        auto prompt       = std::make_unique<lrs_chat_prompt>();
        prompt->rendered  = common_chat_templates_apply(templates, inputs);
        if (!prompt->rendered.parser.empty() && (!inputs.tools.empty() || !inputs.json_schema.empty())) {
            lrs::prefer_strings(prompt->rendered.parser);
            lrs::allow_any_call_id(prompt->rendered.parser);
            prompt->syntax = lrs::export_parser(prompt->rendered.parser);
            lrs::loosen_closing_tags(prompt->rendered.parser);
            lrs::loosen_values(prompt->rendered.parser);
        }
        prompt->parser.format            = prompt->rendered.format;
        prompt->parser.generation_prompt = common_chat_input_tokenize(vocab, prompt->rendered.generation_prompt);
        prompt->parser.parser            = std::move(prompt->rendered.parser);
        return prompt.release();
    });
}

void lrs_chat_prompt_free(lrs_chat_prompt * prompt) {
    delete prompt;
}

static json describe(const common_grammar_trigger & trigger) {
    switch (trigger.type) {
        case COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN:      return json{ { "pattern", trigger.value } };
        case COMMON_GRAMMAR_TRIGGER_TYPE_PATTERN_FULL: return json{ { "pattern", "^(?:" + trigger.value + ")$" } };
        default:                                       return json{ { "word", trigger.value } };
    }
}

lrs_text lrs_chat_prompt_describe(const lrs_chat_prompt * prompt) {
    return guarded([&] {
        const common_chat_params & rendered = prompt->rendered;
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
            { "syntax", prompt->syntax },
            { "triggers", rendered.grammar_lazy ? triggers : json::array() },
            { "stops", rendered.additional_stops },
            { "thinks", rendered.supports_thinking },
            { "thinking_start", rendered.thinking_start_tag },
            { "thinking_ends", rendered.thinking_end_tags },
        }.dump());
    });
}

lrs_text lrs_chat_prompt_parse(const lrs_chat_prompt * prompt, lrs_text answer, const llama_token * tokens, bool partial) {
    return guarded([&] {
        common_chat_input input;
        input.text = lrs::to_string(answer);
        input.tokens.assign(tokens, tokens + answer.size);
        const common_chat_msg message = common_chat_parse(input, partial, prompt->parser);
        json calls = json::array();
        for (const auto & call : message.tool_calls) {
            calls.push_back(json{ { "id", call.id }, { "name", call.name }, { "arguments", call.arguments } });
        }
        return lend(json{ { "content", message.content }, { "reasoning", message.reasoning_content }, { "tool_calls", calls } }.dump());
    });
}
