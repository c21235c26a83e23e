// Upstream's chat templates and output parsers. Structured values cross as JSON,
// and exceptions are caught as in lrs.h.
#pragma once

#include "lrs.h"

#ifdef __cplusplus
extern "C" {
#endif

struct common_chat_templates;
struct lrs_chat_prompt;

// An empty source selects the model's own template.
struct common_chat_templates * lrs_chat_template_new(const struct llama_model * model, struct lrs_text source);
void lrs_chat_template_free(struct common_chat_templates * templates);
struct lrs_text lrs_chat_template_capabilities(const struct common_chat_templates * templates);

// The local date and time in ISO 8601, without a zone.
struct lrs_text lrs_local_time(void);

// Renders a request: {messages, tools, shown_tools, tool_choice, schema, thinking, variables, time},
// in OpenAI's shapes.
struct lrs_chat_prompt * lrs_chat_prompt_new(const struct common_chat_templates * templates, const struct llama_vocab * vocab, struct lrs_text request);
void lrs_chat_prompt_free(struct lrs_chat_prompt * prompt);

// The prompt's parts, and how to constrain and stop the answer.
struct lrs_text lrs_chat_prompt_describe(const struct lrs_chat_prompt * prompt);

// Splits an answer into content, reasoning and tool calls. `tokens` has one element a byte of
// `answer`: the token that starts there, or LLAMA_TOKEN_NULL.
struct lrs_text lrs_chat_prompt_parse(const struct lrs_chat_prompt * prompt, struct lrs_text answer, const llama_token * tokens, bool partial);

#ifdef __cplusplus
}
#endif
