// Conditions and rotates the shared array `row`, whose elements are of the includer's type `Row`:
// a float, or a vec4 for four rows at once. Thread `t` looks after positions `t`, `t + THREADS`...

layout(binding = 3) readonly buffer Conditioning { float conditioning[]; };

const int SHARES = CEILING(WIDEST, THREADS);
#define FOR_OWN(count) [[unroll]] for (int own = 0, at = thread; own < SHARES; own++, at += THREADS) if (at < (count))

// What this thread gives to `rotate`, or gets from `restore`.
Row held[SHARES];
// Position `i` of a conditioned row is `(x[channel] - mean) * gain`.
int channels[SHARES];
float means[SHARES];
float gains[SHARES];
// For each of two rounds of Hadamard transforms, 16 bits: a sign, the stages, the span's first slab.
uint spans[SHARES];
// The same for each four positions, which one thread takes through two stages at once.
const int QUAD_SHARES = CEILING(WIDEST / 4, THREADS);
#define FOR_OWN_QUADS(count) [[unroll]] for (int own = 0, quad = thread; own < QUAD_SHARES; own++, quad += THREADS) if (quad < (count) / 4)
uint quad_spans[QUAD_SHARES];

int rotation_table(int side) { return OF_SIDE(TABLE) + PARTS * CODE_WORDS; }
bool is_banded(int side) { return OF_SIDE(ROUNDS) == 0; }

// Call it early: memory's latency is most of a small kernel's time.
void load_conditioning(int side, int head) {
    int size = size_of(side), first = CONDITIONING_ARRAYS * (head * (KEY_SIZE + VALUE_SIZE) + (side == KEYS ? 0 : KEY_SIZE));
    FOR_OWN(size) {
        channels[own] = int(conditioning[first + at]);
        means[own] = conditioning[first + size + at];
        gains[own] = conditioning[first + 2 * size + at];
    }
    FOR_OWN(width_of(side)) {
        spans[own] = tables[rotation_table(side) + at];
    }
    FOR_OWN_QUADS(width_of(side)) {
        quad_spans[own] = tables[rotation_table(side) + 4 * quad];
    }
}

void multiply_signs(int side, int round) {
    FOR_OWN(width_of(side)) {
        uint span = spans[own] >> 16 * round;
        row[at] *= (FIELD(span, SPAN_NEGATIVE) != 0 ? -1.0 : 1.0) * inversesqrt(float(1u << FIELD(span, SPAN_STAGES)));
    }
    barrier();
}

// Stages `stage` and the next of one span, as far as it has them.
void two_stages(int stage, int stages, int first, int quad) {
    int distance = 1 << min(stage, stages - 2), at = first + (quad & distance - 1) + 4 * (quad & -distance);
    Row a = row[at], b = row[at + distance], c = row[at + 2 * distance], d = row[at + 3 * distance];
    if (stage + 1 < stages) {
        Row low = a + b, high = c + d;
        b = a - b;
        d = c - d;
        a = low;
        c = high;
    }
    row[at] = a + c;
    row[at + distance] = b + d;
    row[at + 2 * distance] = a - c;
    row[at + 3 * distance] = b - d;
}

void butterflies(int side, int round) {
    for (int stage = 0; stage < OF_SIDE(STAGES); stage += 2) {
        FOR_OWN_QUADS(width_of(side)) {
            int span = int(quad_spans[own] >> 16 * round), stages = FIELD(span, SPAN_STAGES), first = FIELD(span, SPAN_FIRST_SLAB) * SLAB;
            if (stage < stages) {
                two_stages(stage, stages, first, quad - first / 4);
            }
        }
        barrier();
    }
}

// The table has each diagonal in turn, by row.
void multiply_banded(int side, bool transposed) {
    int width = width_of(side);
    Row sums[SHARES];
    FOR_OWN(width) {
        sums[own] = Row(0.0);
        [[unroll]] for (int step = -REACH; step <= REACH; step++) {
            int other = at + step, entry = transposed ? (REACH - step) * width + other : (REACH + step) * width + at;
            if (other >= 0 && other < width) {
                sums[own] += uintBitsToFloat(tables[rotation_table(side) + entry]) * row[other];
            }
        }
    }
    barrier();
    FOR_OWN(width) { row[at] = sums[own]; }
    barrier();
}

// Rotates the conditioned row that the threads hold into `row`.
void rotate(int side) {
    bool sketch = width_of(side) > size_of(side);
    barrier();
    FOR_OWN(size_of(side)) {
        row[at] = held[own] * (sketch ? sqrt(0.5) : 1.0);
        if (sketch) {
            row[at + size_of(side)] = row[at];
        }
    }
    barrier();
    if (is_banded(side)) {
        multiply_banded(side, false);
    }
    [[unroll]] for (int round = 0; round < OF_SIDE(ROUNDS); round++) {
        multiply_signs(side, round);
        butterflies(side, round);
    }
}

// Converts a weighted sum of rotated rows, whose weights add to `total`, into that of the true rows.
// Each thread then holds the channels of its own positions.
void restore(int side, float total) {
    barrier();
    if (is_banded(side)) {
        multiply_banded(side, true);
    }
    [[unroll]] for (int round = OF_SIDE(ROUNDS) - 1; round >= 0; round--) {
        butterflies(side, round);
        multiply_signs(side, round);
    }
    FOR_OWN(size_of(side)) {
        bool sketch = width_of(side) > size_of(side);
        Row x = sketch ? (row[at] + row[at + size_of(side)]) * sqrt(0.5) : row[at];
        held[own] = x / gains[own] + means[own] * total;
    }
}
