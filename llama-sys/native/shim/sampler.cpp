#include "boundary.h"
#include "lrs-grammar-hooks.h"

#include <iterator>
#include <stdexcept>
#include <utility>

using lrs::guarded;

static thread_local uint64_t grammar_steps_left = UINT64_MAX;

uint64_t lrs_grammar_allow(uint64_t steps) {
    return std::exchange(grammar_steps_left, steps);
}

void lrs::grammar_visits(size_t depth, size_t others) {
    // A step is about one comparison of two stacks. Making a stack costs many.
    const uint64_t steps = 64 + depth + others;
    if (steps > grammar_steps_left) {
        grammar_steps_left = 0;
        throw std::runtime_error("the grammar has too much work");
    }
    grammar_steps_left -= steps;
}

llama_sampler * lrs_grammar_new(const llama_vocab * vocab, const char * gbnf,
        const char ** trigger_patterns, size_t pattern_count, const llama_token * trigger_tokens, size_t token_count) {
    return guarded([&] {
        return pattern_count + token_count == 0
            ? llama_sampler_init_grammar(vocab, gbnf, "root")
            : llama_sampler_init_grammar_lazy_patterns(vocab, gbnf, "root", trigger_patterns, pattern_count, trigger_tokens, token_count);
    });
}

llama_sampler * lrs_dry_new(const llama_vocab * vocab, float multiplier, float base, int32_t allowed_length, int32_t window) {
    const char * breakers[] = { "\n", ":", "\"", "*" };
    return guarded([&] { return llama_sampler_init_dry(vocab, multiplier, base, allowed_length, window, breakers, std::size(breakers)); });
}

void lrs_sampler_apply(llama_sampler * sampler, llama_token_data_array * candidates) {
    guarded([&] { llama_sampler_apply(sampler, candidates); });
}

void lrs_sampler_accept(llama_sampler * sampler, llama_token token) {
    guarded([&] { llama_sampler_accept(sampler, token); });
}
