// An agent is a library that a runtime loads, and that writes the runtime's JIT events to the code
// log. Each agent declares the part of its runtime's interface that it uses, so that memwalk builds
// without the runtimes' headers.
#pragma once

#include "annotate/jit_writer.h"

#define AGENT_ENTRY __attribute__((visibility("default")))
