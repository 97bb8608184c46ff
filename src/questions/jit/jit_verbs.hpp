#pragma once

#include "verb/verb.hpp"

namespace memwalk::cli {

Verb jitRecordVerb();
Verb jitListVerb();
Verb jitResolveVerb();
Verb jitMapsVerb();
Verb jitReportVerb();
Verb jitExportVerb();

}  // namespace memwalk::cli
