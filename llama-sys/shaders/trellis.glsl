// The Viterbi search of `write.comp`. A state is the last two symbols, and has a thread.

const int MOST_STATES = 64;

shared float path_errors[2 * MOST_STATES];
// For each state and step, a nibble: the symbol before the state's two.
shared uint path_choices[LARGER(TRELLIS_WIDTH / 8 * MOST_STATES, 1)];

float branch_level(int number, int symbol, int last, int before_last) {
    uint flip = trellis_flip(codes[number * CODE_WORDS + CODE_LAST], uint(last))
              ^ trellis_flip(codes[number * CODE_WORDS + CODE_BEFORE_LAST], uint(before_last));
    return code_word(number, 2 * symbol ^ int(flip));
}

// Replaces the scaled values in the part's `levels` by the closest path's, and sets its `symbols`.
void follow_trellis(int number, Part part) {
    int count = 1 << part.bits, first = part.first_slab * SLAB, steps = (part.end_slab - part.first_slab) * SLAB;
    int last = thread >> part.bits & count - 1, symbol = thread & count - 1;
    bool has_state = thread < count * count;
    float branches[8];
    [[unroll]] for (int before = 0; before < count; before++) {
        branches[before] = branch_level(number, symbol, last, before);
    }
    if (has_state) {
        path_errors[thread] = thread == 0 ? 0.0 : 1e12;
    }
    barrier();

    uint choices = 0u;
    for (int step = 0; step < steps; step++) {
        if (has_state) {
            float least = 1e30;
            uint choice = 0u;
            [[unroll]] for (int before = 0; before < count; before++) {
                float miss = levels[first + step] - branches[before];
                float error = path_errors[(step & 1) * MOST_STATES + before * count + last] + miss * miss;
                choice = error < least ? uint(before) : choice;
                least = min(least, error);
            }
            path_errors[(~step & 1) * MOST_STATES + thread] = least;
            choices = choices >> 4 | choice << 28;
            if ((step & 7) == 7) {
                path_choices[step / 8 * MOST_STATES + thread] = choices;
            }
        }
        barrier();
    }

    if (thread == 0) {
        int state = 0;
        for (int other = 1; other < count * count; other++) {
            state = path_errors[other] < path_errors[state] ? other : state;
        }
        for (int step = steps - 1; step >= 0; step--) {
            int before = int(path_choices[step / 8 * MOST_STATES + state] >> 4 * (step & 7) & 15u);
            symbols[first + step] = uint(state & count - 1);
            levels[first + step] = branch_level(number, state & count - 1, state >> part.bits, before);
            state = before * count + (state >> part.bits);
        }
    }
    barrier();
}
