// The bridge between llama.cpp's KV cache and ours, whose logic is in llama-runtime/src/cache.
// Functions that return bool report an exception as lrs.h describes, and then return false.
#pragma once

#include "lrs.h"

#ifdef __cplusplus
extern "C" {
#endif

// Our nodes are GGML_OP_CUSTOM with this number in op_params[LRS_NODE_MARK_INDEX].
#define LRS_NODE_MARK 0x6c72736b
#define LRS_NODE_MARK_INDEX 6

// One thread of the CPU backend's pool. All of them share the scratch.
struct lrs_pool_thread {
    size_t index;
    size_t count;
    void * scratch;
    size_t scratch_size;
    struct ggml_threadpool * pool;
};

void lrs_pool_barrier(const struct lrs_pool_thread * thread);
// Makes the graph that the pool is running end with GGML_STATUS_FAILED.
void lrs_pool_fail(struct ggml_threadpool * pool);

struct lrs_cpu_kernels {
    size_t (*scratch_size)(const struct ggml_tensor * node, size_t threads);
    void   (*compute)(const struct ggml_tensor * node, const struct lrs_pool_thread * thread);
};

// Makes a node ours, and has the CPU backend hand it to `kernels`; or, if null, to those registered.
void lrs_cpu_assign(struct ggml_tensor * node, const struct lrs_cpu_kernels * kernels);
void lrs_cpu_register(const struct lrs_cpu_kernels * kernels);

// One of llama.cpp's plain caches. It keeps track of the cells, and we hold their rows.
struct lrs_cells;

// -1 for an empty cell.
llama_pos lrs_cell_position(const struct lrs_cells * cells, size_t stream, uint32_t cell);
// How far the cell has moved since its key was last rotated.
llama_pos lrs_cell_shift(const struct lrs_cells * cells, size_t stream, uint32_t cell);

struct lrs_kv_layer {
    int32_t number;
    // Whose rows it reads: its own number, unless layers share a cache.
    int32_t source;
    size_t  heads;
    size_t  kv_heads;
    size_t  key_size;
    size_t  value_size;
    ggml_backend_dev_t device;
};

struct lrs_kv_description {
    const struct lrs_cells    * cells;
    const struct lrs_kv_layer * layers;
    size_t layer_count;
    size_t streams;
    size_t cells_per_stream;
    // Memory is only being measured.
    bool   no_alloc;
    // Why the cache cannot be ours, or null.
    const char * fallback_reason;
};

// A graph under construction.
struct lrs_graph {
    struct ggml_context * context;
    struct ggml_cgraph  * nodes;
};

struct lrs_kv_attention {
    struct lrs_graph graph;
    int32_t layer;
    struct ggml_tensor * queries;
    struct ggml_tensor * keys;   // null, like values, in a layer that reads another's rows
    struct ggml_tensor * values;
    struct ggml_tensor * key_cells;
    struct ggml_tensor * value_cells;
    struct ggml_tensor * mask;
    struct ggml_tensor * sinks;  // may be null
    size_t first_stream;
    float  scale;
    float  softcap;
    float  max_bias;
    ggml_backend_sched_t scheduler;
};

// The two ends of llama.cpp's state stream.
struct lrs_state_out;
struct lrs_state_in;

bool lrs_state_write(struct lrs_state_out * out, const void * data, size_t size);
bool lrs_state_read(struct lrs_state_in * in, void * data, size_t size);

// A hook fails by calling lrs_kv_fail; an exception is then thrown once it has returned.
struct lrs_kv_hooks {
    // Returns `rows` for the other hooks, or null to leave the cache to llama.cpp.
    void * (*adopt)(void * owner, const struct lrs_kv_description * description);
    void   (*refuse)(void * owner, const char * fallback_reason);
    // The keys [size, heads, tokens] that a layer stores in llama.cpp's own cache. It is called for
    // the graphs that are built while the context is created.
    void   (*see_keys)(void * owner, int32_t layer, const struct ggml_tensor * keys);
    // The cells of a micro-batch: an equal number for each stream from `first_stream`.
    void   (*place)(void * rows, size_t first_stream, size_t streams, const uint32_t * cells, size_t count);
    // `inputs` is null for the first layer of a graph, and is kept with that graph.
    struct ggml_tensor * (*attend)(void * rows, const struct lrs_kv_attention * attention, void ** inputs);
    void   (*set_inputs)(void * rows, void * inputs);
    bool   (*can_reuse)(void * rows, void * inputs);
    void   (*free_inputs)(void * inputs);
    void   (*copy_stream)(void * rows, size_t from, size_t to);
    void   (*shift)(void * rows, struct llama_context * context);
    void   (*save)(void * rows, struct lrs_state_out * out, size_t stream, const uint32_t * cells, size_t count);
    void   (*restore)(void * rows, struct lrs_state_in * in, size_t stream, const uint32_t * cells, size_t count);
    // Returns the size of buffer number `index`, or 0 past the last.
    size_t (*buffer)(void * rows, size_t index, ggml_backend_buffer_type_t * type);
};

void lrs_kv_fail(struct lrs_text reason);

// As lrs_context_new, but offers each cache to `hooks`. Both it and `owner` outlive the context.
struct llama_context * lrs_context_new_with_kv(struct llama_model * model, struct llama_context_params params,
        const struct lrs_kv_hooks * hooks, void * owner);

// The op_params of a GGML_OP_ROPE node. A test in llama-runtime checks this layout.
struct lrs_rope_params {
    int32_t unused_past;
    int32_t dimensions;
    int32_t mode;
    int32_t unused_context;
    int32_t original_context;
    float   freq_base;
    float   freq_scale;
    float   ext_factor;
    float   attn_factor;
    float   beta_fast;
    float   beta_slow;
    int32_t sections[4];
    int32_t offset;
};

// The RoPE that the model's metadata gives a layer, which llama.cpp's own context shift applies. Some
// models' graphs use another. Returns whether there is one, and never throws.
bool lrs_declared_rope(const struct llama_context * context, int32_t layer, struct lrs_rope_params * params, struct ggml_tensor ** factors);

// A graph of our own, run on the context's devices while it updates its memory.
bool lrs_graph_begin(struct llama_context * context, struct lrs_graph * graph);
bool lrs_graph_allocate(struct llama_context * context, const struct lrs_graph * graph);
bool lrs_graph_compute(struct llama_context * context, const struct lrs_graph * graph);

// Devices throw from these. New tensors hold zeros.
ggml_backend_buffer_t lrs_tensors_allocate(struct ggml_context * tensors, ggml_backend_buffer_type_t type, bool no_alloc);
bool lrs_tensor_read(const struct ggml_tensor * tensor, size_t offset, void * data, size_t size);
bool lrs_tensor_write(struct ggml_tensor * tensor, size_t offset, const void * data, size_t size);
bool lrs_tensor_copy_within(struct ggml_tensor * tensor, size_t from, size_t to, size_t size);
bool lrs_synchronize(struct llama_context * context);
// The size of the context's caches and recurrent states, on all devices.
size_t lrs_memory_bytes(const struct llama_context * context);

// Streams the memory of one sequence. `reserve` returns room for the next bytes, or null.
bool lrs_sequence_save(struct llama_context * context, llama_seq_id sequence, void * (*reserve)(void * sink, size_t size), void * sink);
bool lrs_sequence_restore(struct llama_context * context, llama_seq_id sequence, struct lrs_text state);

#ifdef __cplusplus
}
#endif
