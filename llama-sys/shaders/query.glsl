// Brings four queries into the form of the stored keys.

layout(binding = 4) readonly buffer Queries { float queries[]; };

// Leaves the queries that start at `firsts` in `row`. A score is their product with a key's scaled
// levels, plus the offset that is returned. The conditioning must be loaded.
vec4 rotate_queries(ivec4 firsts) {
    FOR_OWN(KEY_SIZE) {
        vec4 query = vec4(queries[firsts.x + at], queries[firsts.y + at], queries[firsts.z + at], queries[firsts.w + at]);
        // A score of minus infinity would only hide its cell.
        FOR_EACH(i, 4) { query[i] = or_nan(query[i], query[i]); }
        row[at] = query * (arguments.scale * LOG2_E);
    }
    barrier();
    if (!is_coded(KEYS)) {
        return vec4(0.0);
    }
    vec4 offset = vec4(0.0);
    FOR_OWN(KEY_SIZE) {
        held[own] = row[channels[own]] / gains[own];
        offset += row[channels[own]] * means[own];
    }
    rotate(KEYS);
    return sum_of_threads(offset);
}
