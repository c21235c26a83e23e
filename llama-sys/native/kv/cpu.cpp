// Hands our nodes to the Rust kernels, on the CPU backend's threads.
#include "ggml-cpu-impl.h"
#include "lrs-cpu-hooks.h"
#include "lrs-kv.h"

#include <cstring>

static_assert(sizeof(ggml_custom_op_params) <= LRS_NODE_MARK_INDEX * sizeof(int32_t));

static const lrs_cpu_kernels * registered;

void lrs_cpu_register(const lrs_cpu_kernels * kernels) {
    registered = kernels;
}

void lrs_cpu_assign(ggml_tensor * node, const lrs_cpu_kernels * kernels) {
    const ggml_custom_op_params params = { nullptr, GGML_N_TASKS_MAX, const_cast<lrs_cpu_kernels *>(kernels) };
    memcpy(node->op_params, &params, sizeof(params));
    node->op = GGML_OP_CUSTOM;
    node->op_params[LRS_NODE_MARK_INDEX] = LRS_NODE_MARK;
}

static const lrs_cpu_kernels * kernels_of(const ggml_tensor * node) {
    if (node->op != GGML_OP_CUSTOM || node->op_params[LRS_NODE_MARK_INDEX] != LRS_NODE_MARK) {
        return nullptr;
    }
    ggml_custom_op_params params;
    memcpy(&params, node->op_params, sizeof(params));
    return params.userdata ? static_cast<const lrs_cpu_kernels *>(params.userdata) : registered;
}

// ggml rounds the input of such a product to bytes, which hides NaN and infinity.
static bool rounds_input(const ggml_tensor * node) {
    const bool is_product = node->op == GGML_OP_MUL_MAT || node->op == GGML_OP_MUL_MAT_ID;
    return is_product && ggml_is_quantized(node->src[0]->type) && node->src[1]->type == GGML_TYPE_F32;
}

bool lrs::cpu_compute(const ggml_compute_params * params, ggml_tensor * node) {
    const lrs_cpu_kernels * kernels = kernels_of(node);
    // The registered kernels only check a product's input, and ggml then computes it.
    if (const lrs_cpu_kernels * called = rounds_input(node) ? registered : kernels) {
        const lrs_pool_thread thread = { size_t(params->ith), size_t(params->nth), params->wdata, params->wsize, params->threadpool };
        called->compute(node, &thread);
    }
    return kernels;
}

bool lrs::cpu_work_size(int n_threads, const ggml_tensor * node, size_t * size) {
    const lrs_cpu_kernels * kernels = kernels_of(node);
    if (kernels) {
        *size = kernels->scratch_size(node, n_threads);
    }
    return kernels;
}

void lrs_pool_barrier(const lrs_pool_thread * thread) {
    ggml_barrier(thread->pool);
}
