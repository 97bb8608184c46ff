#pragma once

#include "analysis/examine.hpp"
#include "questions/leaks/leaks_question.hpp"

namespace memwalk {

// The sum of the leak checks of a service's processes. The same leak in several is one group, whose
// example is in the process that has the most of it. Throws Error if no process could be read.
LeaksReport answerServiceLeaks(const LeaksQuestion& question, const ServiceSpec& service,
                               const AnalysisOptions& options);

}  // namespace memwalk
