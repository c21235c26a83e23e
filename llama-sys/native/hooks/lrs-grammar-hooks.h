// What the patched grammar matcher calls.
#pragma once

#include <cstddef>

namespace lrs {

// Counts one parse stack of this depth, which is compared with so many others.
// Throws once the steps that lrs_grammar_allow gave are used up.
void grammar_visits(size_t depth, size_t others);

}
