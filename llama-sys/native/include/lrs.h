// The calls into llama.cpp that can throw, wrapped so that no exception reaches Rust.
// After any of them, lrs_take_exception tells whether it threw; its result is then zero.
#pragma once

#include "llama.h"

#ifdef __cplusplus
extern "C" {
#endif

// Bytes with no terminator. As a result, valid until this thread's next lrs_ call.
struct lrs_text {
    const char * data;
    size_t       size;
};

// The message of the exception that this thread last caught, once; otherwise null.
const char * lrs_take_exception(void);

// Whether a failed assert on this thread throws or aborts. Returns the earlier setting. A callback
// turns this off while it runs, since no exception may pass through Rust.
bool lrs_set_asserts_throw(bool on);

void lrs_backend_init(void);
struct llama_model * lrs_model_load(const char * path, struct llama_model_params params);
struct llama_adapter_lora * lrs_adapter_load(struct llama_model * model, const char * path);

// As llama_tokenize and llama_token_to_piece. Neither adds nor strips anything.
// A piece lives as long as the vocabulary.
int32_t lrs_tokenize(const struct llama_vocab * vocab, struct lrs_text text, llama_token * tokens, int32_t capacity, bool parse_special);
struct lrs_text lrs_token_piece(const struct llama_vocab * vocab, llama_token token);
struct lrs_text lrs_detokenize(const struct llama_vocab * vocab, const llama_token * tokens, size_t count);

struct llama_context * lrs_context_new(struct llama_model * model, struct llama_context_params params);
int32_t lrs_context_set_adapters(struct llama_context * context, struct llama_adapter_lora ** adapters, float * scales, size_t count);

struct lrs_entry {
    llama_token  token;
    llama_seq_id sequence;
    llama_pos    position;
    bool         output;
};

// Evaluates the entries, and returns what llama_decode would.
int32_t lrs_process(struct llama_context * context, const struct lrs_entry * entries, size_t count);
const float * lrs_logits(struct llama_context * context, int32_t entry);
const float * lrs_pooled_embedding(struct llama_context * context, llama_seq_id sequence);

bool lrs_sequence_remove(struct llama_context * context, llama_seq_id sequence, llama_pos start, llama_pos end);
// Upstream puts off copying and shifting rows until the next decode; these two do it at once.
void lrs_sequence_copy(struct llama_context * context, llama_seq_id from, llama_seq_id to);
void lrs_sequence_shift(struct llama_context * context, llama_seq_id sequence, llama_pos start, llama_pos distance);

struct llama_sampler * lrs_dry_new(const struct llama_vocab * vocab, float multiplier, float base, int32_t allowed_length, int32_t window);
void lrs_sampler_apply(struct llama_sampler * sampler, llama_token_data_array * candidates);
void lrs_sampler_accept(struct llama_sampler * sampler, llama_token token);

#ifdef __cplusplus
}
#endif
