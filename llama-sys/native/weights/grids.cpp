#include "lrs-weights.h"

#define GGML_COMMON_DECL_CPP
#define GGML_COMMON_IMPL_CPP
#include "ggml-common.h"

template <typename Entry, size_t N> static lrs_grid grid(const Entry (&entries)[N]) {
    return { reinterpret_cast<const int8_t *>(entries), N, sizeof(Entry) };
}

lrs_grid lrs_weight_grid(ggml_type type) {
    switch (type) {
        case GGML_TYPE_IQ1_S:
        case GGML_TYPE_IQ1_M:   return grid(iq1s_grid);
        case GGML_TYPE_IQ2_XXS: return grid(iq2xxs_grid);
        case GGML_TYPE_IQ2_XS:  return grid(iq2xs_grid);
        case GGML_TYPE_IQ2_S:   return grid(iq2s_grid);
        case GGML_TYPE_IQ3_XXS: return grid(iq3xxs_grid);
        case GGML_TYPE_IQ3_S:   return grid(iq3s_grid);
        default:                return {};
    }
}
