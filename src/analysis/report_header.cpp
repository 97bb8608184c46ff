#include "analysis/report_header.hpp"

namespace memwalk {
namespace {

TargetKind kindOf(Target::Source source) {
  switch (source) {
    case Target::Source::Process: return TargetKind::Process;
    case Target::Source::Core: return TargetKind::Core;
    case Target::Source::Command: return TargetKind::Command;
    case Target::Source::Snapshot: return TargetKind::Snapshot;
  }
  return TargetKind::Core;
}

}  // namespace

ReportHeader headerFor(const Analysis& analysis, const Caveats& more) {
  Caveats caveats = analysis.heap().caveats;
  caveats.merge(more);
  caveats.merge(analysis.modelCaveats());
  ReportHeader header = headerFor(analysis.target(), caveats);
  if (analysis.isRecording()) header.target.source = TargetKind::Recording;
  return header;
}

ReportHeader headerFor(const Target& target, const Caveats& more) {
  Caveats caveats = target.caveats;
  caveats.merge(more);
  ReportHeader header{std::move(caveats),
                      {.program = target.program,
                       .arch = std::string(target.arch->name),
                       .source = kindOf(target.source)}};
  if (target.pid > 0) header.target.pid = target.pid;
  if (target.pause) header.pauseNanoseconds = target.pause->count();
  return header;
}

}  // namespace memwalk
