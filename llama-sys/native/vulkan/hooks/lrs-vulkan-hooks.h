// What the patched Vulkan backend calls. Upstream includes this file, so an edit recompiles it.
#pragma once

#include "ggml-vulkan-common.h"

void ggml_vk_create_pipeline_func(vk_device & device, vk_pipeline & pipeline, size_t code_size, const void * code,
        const std::string entry, uint32_t bindings, std::array<uint32_t, 3> group, std::vector<uint32_t> constants,
        bool no_robustness, bool full_subgroups, uint32_t subgroup_size);

namespace lrs {

// Each returns false for a node that is not ours.
bool vulkan_supports(ggml_backend_dev_t handle, const vk_device & device, const ggml_tensor * node);
bool vulkan_record(ggml_backend_vk_context * backend, vk_context & commands, const ggml_tensor * node);

// The backend limits the work in one submission by this count, so that no driver times out.
uint64_t vulkan_flops(const ggml_tensor * node);

}
