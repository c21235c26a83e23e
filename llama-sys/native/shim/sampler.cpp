#include "boundary.h"

#include <iterator>

using lrs::guarded;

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
