// The private members of upstream's cache that we read.
#pragma once

#include "llama-kv-cache.h"
#include "llama-model.h"
#include "lrs-kv.h"

struct lrs::access {
    static const llama_model    & model(const llama_kv_cache & cache)   { return cache.model; }
    static const llama_hparams  & hparams(const llama_kv_cache & cache) { return cache.hparams; }
    static const llama_kv_cells & cells(const llama_kv_cache & cache, size_t stream) { return cache.v_cells[stream]; }

    static bool no_alloc(const llama_kv_cache & cache)        { return cache.ctxs_bufs.no_alloc; }
    static bool shares_cells(const llama_kv_cache & cache)    { return cache.other; }
    static bool slides(const llama_kv_cache & cache)          { return cache.swa_type != LLAMA_SWA_TYPE_NONE; }
    static bool flash_attention(const llama_kv_cache & cache) { return !cache.v_trans; }

    static const llama_kv_cache::slot_info & slots(const llama_kv_cache_context & batch) { return batch.sinfos[batch.i_cur]; }

    static const llama_kv_cache & cache(const lrs_cells * cells) { return *reinterpret_cast<const llama_kv_cache *>(cells); }
};
