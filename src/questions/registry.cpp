#include "questions/registry.hpp"

#include "questions/diff/diff_verb.hpp"
#include "questions/heap/heap_verb.hpp"
#include "questions/jit/jit_verbs.hpp"
#include "questions/leaks/leaks_verb.hpp"
#include "questions/map/map_verb.hpp"
#include "questions/overview/overview_verb.hpp"
#include "questions/run/run_verb.hpp"
#include "questions/snapshot/snapshot_verb.hpp"
#include "questions/watch/watch_verb.hpp"
#include "questions/who/who_verb.hpp"
#include "questions/why/why_verb.hpp"
#include "verb/output.hpp"

namespace memwalk::cli {

std::vector<Verb> allVerbs() {
  // clang-format off
  std::vector<Verb> verbs = {
      overviewVerb(),
      mapVerb(),
      heapVerb(),
      leaksVerb(),
      whoVerb(),
      diffVerb(),
      watchVerb(),
      whyVerb(),
      snapshotVerb(),
      runVerb(),
      jitRecordVerb(),
      jitListVerb(),
      jitResolveVerb(),
      jitMapsVerb(),
      jitReportVerb(),
      jitExportVerb(),
  };
  // clang-format on
  const std::vector<const ReportType*> types = reportTypesOf(verbs);
  for (Verb& verb : verbs) Output::describeFormats(verb, types);
  return verbs;
}

}  // namespace memwalk::cli
