#pragma once

#include "report/core_fields.hpp"
#include "report/growth_reports.hpp"

namespace memwalk::json {

// clang-format off
template <> inline constexpr auto kFields<Change> = std::tuple(
    Field{"blocks", &Change::blocks},
    Field{"bytes", &Change::bytes});

template <> inline constexpr auto kFields<GroupChange> = std::tuple(
    Field{"key", &GroupChange::key},
    Field{"blocks", &Change::blocks},
    Field{"bytes", &Change::bytes},
    Field{"guessed", &GroupChange::guessed},
    Field{"before", &GroupChange::before},
    Field{"after", &GroupChange::after},
    Field{"resident", &GroupChange::resident, Rule::OmitIfUnset},
    Field{"swapped", &GroupChange::swapped, Rule::OmitIfUnset});

template <> inline constexpr auto kFields<DiffReport> = std::tuple(
    Field{"before", &DiffReport::before},
    Field{"after", &DiffReport::after},
    Field{"complete", &Caveats::complete},
    Field{"warnings", &Caveats::warnings},
    Field{"pause_ns", &DiffReport::pauseNanoseconds, Rule::OmitIfUnset},
    Field{"by", &DiffReport::by},
    Field{"lost_only", &DiffReport::lostOnly},
    Field{"total", &DiffReport::total},
    Field{"resident", &DiffReport::resident},
    Field{"swapped", &DiffReport::swapped},
    Field{"groups", &DiffReport::groups, Rule::CutByTop},
    Field{"outside", &DiffReport::outside, Rule::CutByTop});

template <> inline constexpr auto kFields<GroupTrend> = std::tuple(
    Field{"key", &GroupTrend::key},
    Field{"blocks", &Tally::blocks},
    Field{"bytes", &Tally::bytes},
    Field{"guessed", &GroupTrend::guessed},
    Field{"verdict", &GroupTrend::verdict},
    Field{"lost", &GroupTrend::lost},
    Field{"bytes_per_second", &GroupTrend::bytesPerSecond},
    Field{"limit", &GroupTrend::limit},
    Field{"seconds_to_limit", &GroupTrend::secondsToLimit},
    Field{"recent", &GroupTrend::recent},
    Field{"measure", &GroupTrend::measure, Rule::OmitIfUnset},
    Field{"resident", &GroupTrend::resident, Rule::OmitIfUnset},
    Field{"swapped", &GroupTrend::swapped, Rule::OmitIfUnset},
    Field{"regions_per_second", &GroupTrend::regionsPerSecond, Rule::OmitIfUnset},
    Field{"recent_resident", &GroupTrend::recentResident, Rule::OmitIfUnset});

template <> inline constexpr auto kFields<WatchReport> = extending(kFields<ReportHeader>,
    Field{"time", &WatchReport::time},
    Field{"elapsed", &WatchReport::elapsed},
    Field{"sample", &WatchReport::sample},
    Field{"interval", &WatchReport::interval},
    Field{"stretched", &WatchReport::stretched},
    Field{"by", &WatchReport::by},
    Field{"total", &WatchReport::total},
    Field{"resident", &WatchReport::resident},
    Field{"groups", &WatchReport::groups, Rule::CutByTop},
    Field{"outside", &WatchReport::outside, Rule::CutByTop});
// clang-format on

}  // namespace memwalk::json
