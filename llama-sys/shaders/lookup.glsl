// Converts words of level numbers into levels, through tables in shared memory. The includer defines
// `real`, `real2`, `real4` and COPIES. With BY_PLANE, a pair is numbered by the low bits of both
// numbers and then their top bits, as they are stored.
//
// Shared memory's bandwidth limits attention, so one read may give the levels of two numbers. With
// a copy of each entry for each bank, threads never wait for one another.

layout(constant_id = OWN_CONSTANTS) const int LOOKUP_ENTRIES = 1;
layout(constant_id = OWN_CONSTANTS + 1) const int KEY_LOOKUP_0 = 0;
layout(constant_id = OWN_CONSTANTS + 2) const int KEY_LOOKUP_1 = 0;
layout(constant_id = OWN_CONSTANTS + 3) const int KEY_LOOKUP_2 = 0;
layout(constant_id = OWN_CONSTANTS + 4) const int KEY_LOOKUP_3 = 0;
layout(constant_id = OWN_CONSTANTS + 5) const int VALUE_LOOKUP_0 = 0;
layout(constant_id = OWN_CONSTANTS + 6) const int VALUE_LOOKUP_1 = 0;
layout(constant_id = OWN_CONSTANTS + 7) const int VALUE_LOOKUP_2 = 0;
layout(constant_id = OWN_CONSTANTS + 8) const int VALUE_LOOKUP_3 = 0;

shared real2 lookup_entries[LOOKUP_ENTRIES * COPIES];

struct Lookup {
    int first;
    bool pairs;
    // Parts of one code share a table, which the first of them fills.
    bool fills;
    int bits;
};

Lookup lookup_of(int side, int part) {
    int word = part == 0 ? OF_SIDE(LOOKUP_0) : part == 1 ? OF_SIDE(LOOKUP_1) : part == 2 ? OF_SIDE(LOOKUP_2) : OF_SIDE(LOOKUP_3);
    return Lookup(FIELD(word, LOOKUP_FIRST), FIELD(word, LOOKUP_PAIRS) != 0, FIELD(word, LOOKUP_FILLS) != 0, FIELD(word, LOOKUP_BITS));
}

// Keeps the table, and the place of its code, if it holds the entry or comes before it.
void consider(int side, int part, int entry, inout Lookup lookup, inout int code) {
    if (lookup_of(side, part).fills && entry >= lookup_of(side, part).first) {
        lookup = lookup_of(side, part);
        code = part_of(side, part).code;
    }
}

// A barrier must follow. The first threads come last, since they also load queries.
void fill_lookups() {
    [[dont_unroll]] for (int entry = THREADS - 1 - thread; entry < LOOKUP_ENTRIES; entry += THREADS) {
        Lookup lookup = Lookup(0, false, false, 0);
        int code = 0;
        EACH_PART(consider(KEYS, number, entry, lookup, code))
        EACH_PART(consider(VALUES, number, entry, lookup, code))
        int index = entry - lookup.first;
        ivec2 numbers = ivec2(index, index >> lookup.bits) & (1 << lookup.bits) - 1;
#ifdef BY_PLANE
        if (lookup.pairs && lookup.bits == 3) {
            numbers = ivec2(index, index >> 2) & 3 | ivec2(index >> 2, index >> 3) & 4;
        }
#endif
        real2 levels = real2(uintBitsToFloat(uvec2(tables[code + numbers.x], tables[code + numbers.y])));
        for (int copy = 0; copy < COPIES; copy++) {
            lookup_entries[entry * COPIES + (copy ^ thread & COPIES - 1)] = levels;
        }
    }
}

real2 entry_of(Lookup lookup, uint word, int byte) {
    int own_first = lookup.first * COPIES + (thread & COPIES - 1);
    return lookup_entries[int(bitfieldExtract(word, 8 * byte, 8)) * COPIES + own_first];
}

real4 levels_of(Lookup lookup, uint numbers) {
    if (lookup.bits == 8) {
        return real4(byte_levels(numbers));
    }
    if (lookup.pairs) {
        uint pairs = numbers | numbers >> 8 - lookup.bits;
        return real4(entry_of(lookup, pairs, 0), entry_of(lookup, pairs, 2));
    }
    return real4(entry_of(lookup, numbers, 0).x, entry_of(lookup, numbers, 1).x, entry_of(lookup, numbers, 2).x, entry_of(lookup, numbers, 3).x);
}
