#pragma once

#include "questions/heap/heap_question.hpp"

namespace memwalk {

// The sum of the heaps of a service's processes, each as it sees its own. `question` asks for no
// list of blocks and no graph. Throws Error if no process could be read.
HeapReport answerServiceHeap(HeapQuestion question, const ServiceSpec& service,
                             const AnalysisOptions& options);

}  // namespace memwalk
