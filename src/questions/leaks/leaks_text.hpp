#pragma once

#include "questions/leaks/leaks_report.hpp"
#include "report/text/page.hpp"

namespace memwalk::text {

// Wording that the text and the page share.

struct LeakConclusion {
  std::string text;
  Tone tone = Tone::Strong;
  bool hasNewLeaks = false;  // without a baseline, every leak is new
};

LeakConclusion conclusionOf(const LeaksReport& report);

// Of a service's group: "in pid 7, and 3 more processes"
std::string describeProcessesOf(const LeakGroup& group);

}  // namespace memwalk::text
