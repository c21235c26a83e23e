#include "boundary.h"
#include "llama-batch.h"
#include "llama-context.h"

using lrs::guarded;

llama_context * lrs_context_new(llama_model * model, llama_context_params params) {
    return lrs::guarded_from_asserts([&] { return llama_init_from_model(model, params); });
}

int32_t lrs_context_set_adapters(llama_context * context, llama_adapter_lora ** adapters, float * scales, size_t count) {
    return guarded([&] { return llama_set_adapters_lora(context, count ? adapters : nullptr, count, count ? scales : nullptr); });
}

int32_t lrs_process(llama_context * context, const lrs_entry * entries, size_t count) {
    return guarded([&] {
        llama_batch_ext batch(context);
        for (const lrs_entry * entry = entries; entry != entries + count; entry++) {
            const int32_t index = llama_batch_ext_add_token(&batch, entry->sequence, entry->token);
            if (index < 0) {
                return -1;
            }
            llama_batch_ext_set_pos(&batch, index, &entry->position);
            llama_batch_ext_set_output_logits(&batch, index, entry->output);
        }
        return llama_process(context, LLAMA_PROCESS_TYPE_DECODE, &batch);
    });
}

const float * lrs_logits(llama_context * context, int32_t entry) {
    return guarded([&] { return llama_get_logits_ith(context, entry); });
}

const float * lrs_pooled_embedding(llama_context * context, llama_seq_id sequence) {
    return guarded([&] { return llama_get_embeddings_seq(context, sequence); });
}

bool lrs_sequence_remove(llama_context * context, llama_seq_id sequence, llama_pos start, llama_pos end) {
    return guarded([&] { return llama_memory_seq_rm(llama_get_memory(context), sequence, start, end); });
}

void lrs_sequence_copy(llama_context * context, llama_seq_id from, llama_seq_id to) {
    guarded([&] {
        llama_memory_seq_cp(llama_get_memory(context), from, to, -1, -1);
        context->memory_update(false);
    });
}

void lrs_sequence_shift(llama_context * context, llama_seq_id sequence, llama_pos start, llama_pos distance) {
    guarded([&] {
        llama_memory_seq_add(llama_get_memory(context), sequence, start, -1, distance);
        context->memory_update(false);
    });
}
