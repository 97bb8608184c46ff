#include <fmt/format.h>

#include <cmath>

#include "base/units.hpp"
#include "questions/jit/jit_text.hpp"
#include "report/html/parts.hpp"

namespace memwalk::html {
namespace {

// Addresses that never had code are left out, or the code would be a few thin lines.
LifetimeChart chartOf(std::span<const JitMethod> methods) {
  std::vector<const JitMethod*> byAddress;
  for (const JitMethod& method : methods) byAddress.push_back(&method);
  std::ranges::stable_sort(byAddress, {}, [](const JitMethod* method) {
    return std::pair(method->pid, method->address.value);
  });

  LifetimeChart chart{.height = 0, .start = UINT64_MAX};
  uint64_t latest = 0;
  uint64_t end = 0;  // the highest address so far in this process
  const JitMethod* previous = nullptr;
  for (const JitMethod* method : byAddress) {
    const uint64_t start = method->address.value;
    if (previous == nullptr || previous->pid != method->pid) end = start;
    const uint64_t overlap = end - std::min(end, start);
    const uint64_t loaded = method->loaded.value_or(0);
    chart.boxes.push_back({hex(method->address) + " " + label(method->name), chart.height - overlap,
                           method->bytes, loaded, method->unloaded});
    chart.height += method->bytes - std::min(method->bytes, overlap);
    chart.start = std::min(chart.start, loaded);
    latest = std::max({latest, loaded, method->unloaded.value_or(0)});
    end = std::max(end, start + method->bytes);
    previous = method;
  }

  constexpr double kMargin = 1.02;  // so that the last method to be loaded has some width
  chart.height = std::max<uint64_t>(chart.height, 1);
  chart.duration = std::max(kMargin * static_cast<double>(latest - chart.start), 1.0);
  return chart;
}

Part chartSection(std::span<const JitMethod> methods) {
  if (methods.empty()) return {};
  LifetimeChart chart = chartOf(methods);
  const double seconds = chart.duration / 1e9;
  const int decimalsForThreeDigits =
      std::max(0, 2 - static_cast<int>(std::floor(std::log10(seconds))));
  const std::string explanation = fmt::format(
      "Addresses rise upwards, with the gaps left out. Time runs from {} for {:.{}f} s. Boxes side "
      "by side are methods that shared an address.",
      text::formatTime(chart.start), seconds, decimalsForThreeDigits);
  const std::vector<LegendKey> legend = {{Colour::Used, "alive at the end"},
                                         {Colour::Free, "ended"}};
  return section("Address against time", explanation,
                 {{.legend = legend}, {.lifetimes = std::move(chart)}});
}

Part ambiguitiesSection(std::span<const JitAmbiguity> places) {
  Table rows{{{"address", CellKind::Address}, {"names"}}};
  for (const JitAmbiguity& place : places)
    rows.rows.push_back({{hex(place.address)}, {fmt::to_string(fmt::join(place.names, ", "))}});
  return tableSection("Ambiguous addresses", "A perf map has no times to tell these apart.",
                      std::move(rows));
}

Part methodsSection(std::span<const JitMethod> methods) {
  const auto time = [](std::optional<uint64_t> nanoseconds) {
    return Cell{text::formatTime(nanoseconds), number(nanoseconds).value};
  };
  Table rows{{{"method"},
              {"address", CellKind::Address},
              {"bytes", CellKind::Size},
              {"loaded", CellKind::Number},
              {"until", CellKind::Number},
              {"why", CellKind::Word}}};
  for (const JitMethod& method : methods) {
    rows.rows.push_back({{label(method.name)},
                         {hex(method.address)},
                         number(method.bytes),
                         time(method.loaded),
                         time(method.unloaded),
                         {text::describeEnd(method.ended, method.inferred)}});
  }
  return tableSection("Methods", "", std::move(rows));
}

}  // namespace

Page pageOf(const JitListReport& report, RowLimit& limit) {
  Page page{report.log, headline(text::conclusionOf(report))};
  const std::span<const JitMethod> methods = limit.first(report.methods);
  if (const std::string live = text::describeLiveCode(report); !live.empty())
    page.parts.push_back(card(Tone::Plain, live));
  if (report.ambiguous) page.parts.push_back(ambiguitiesSection(limit.first(*report.ambiguous)));
  if (methods.size() < report.methodCount()) {
    page.parts.push_back(card(Tone::Caution, fmt::format("Only the first {} methods are shown.",
                                                         formatCount(methods.size()))));
  }
  if (!report.ambiguous) page.parts.push_back(chartSection(methods));
  page.parts.push_back(methodsSection(methods));
  return page;
}

}  // namespace memwalk::html
