#pragma once

#include "report/json_field.hpp"
#include "report/leaks_report.hpp"
#include "report/report.hpp"

namespace memwalk::json {

// clang-format off
template <> inline constexpr auto kFields<Tally> = std::tuple(
    Field{"blocks", &Tally::blocks},
    Field{"bytes", &Tally::bytes});

template <> inline constexpr auto kFields<Footprint> = std::tuple(
    Field{"reserved", &Footprint::reserved},
    Field{"committed", &Footprint::committed},
    Field{"resident", &Footprint::resident},
    Field{"dirty", &Footprint::dirty},
    Field{"swapped", &Footprint::swapped},
    Field{"anonymous", &Footprint::anonymous},
    Field{"huge", &Footprint::huge},
    Field{"proportional", &Footprint::proportional},
    Field{"locked", &Footprint::locked},
    Field{"dumped", &Footprint::dumped, Rule::OmitIfUnset});

template <> inline constexpr auto kFields<HeapPages> = std::tuple(
    Field{"resident_used", &HeapPages::residentUsed},
    Field{"resident_free", &HeapPages::residentFree},
    Field{"resident_bookkeeping", &HeapPages::residentBookkeeping},
    Field{"swapped_free", &HeapPages::swappedFree},
    Field{"returned_free", &HeapPages::returnedFree},
    Field{"reclaimable", &HeapPages::reclaimable},
    Field{"trim_call", &HeapPages::trimCall},
    Field{"pinned", &HeapPages::pinned},
    Field{"pinned_by", &HeapPages::pinnedBy},
    Field{"locked_free", &HeapPages::lockedFree});

template <> inline constexpr auto kFields<Frame> = std::tuple(
    Field{"function", &Frame::function},
    Field{"file", &Frame::file},
    Field{"line", &Frame::line},
    Field{"module", &Frame::module},
    Field{"offset", &Frame::offset},
    Field{"symbol", &Frame::symbol, Rule::OmitIfUnset},
    Field{"module_path", &Frame::modulePath, Rule::OmitIfUnset},
    Field{"inlined", &Frame::inlined, Rule::OmitIfUnset},
    Field{"cut", &Frame::cut, Rule::OmitIfUnset},
    Field{"address", &Frame::address});

template <> inline constexpr auto kFields<TargetInfo> = std::tuple(
    Field{"pid", &TargetInfo::pid},
    Field{"program", &TargetInfo::program},
    Field{"arch", &TargetInfo::arch},
    Field{"source", &TargetInfo::source});

template <> inline constexpr auto kFields<ReportHeader> = std::tuple(
    Field{"target", &ReportHeader::target},
    Field{"complete", &ReportHeader::complete},
    Field{"warnings", &ReportHeader::warnings},
    Field{"pause_ns", &ReportHeader::pauseNanoseconds, Rule::OmitIfUnset});

template <> inline constexpr auto kFields<BinReport> = extending(kFields<Tally>,
    Field{"smallest", &BinReport::smallest},
    Field{"largest", &BinReport::largest},
    Field{"thread", &BinReport::thread});

template <> inline constexpr auto kFields<FreeListReport> = std::tuple(
    Field{"list", &FreeListReport::list},
    Field{"blocks", &Tally::blocks},
    Field{"bytes", &Tally::bytes},
    Field{"largest", &FreeListReport::largest},
    Field{"bins", &FreeListReport::bins, Rule::OmitIfUnset});

template <> inline constexpr auto kFields<ZoneReport> = std::tuple(
    Field{"allocator", &ZoneReport::allocator},
    Field{"name", &ZoneReport::name},
    Field{"bytes", &ZoneReport::bytes},
    Field{"used", &ZoneReport::used},
    Field{"free", &ZoneReport::free},
    Field{"overhead", &ZoneReport::overhead},
    Field{"unread", &ZoneReport::unread},
    Field{"lent", &ZoneReport::lent},
    Field{"pages", &ZoneReport::pages},
    Field{"free_lists", &ZoneReport::freeLists});

template <> inline constexpr auto kFields<Group> = std::tuple(
    Field{"key", &Group::key},
    Field{"blocks", &Tally::blocks},
    Field{"bytes", &Tally::bytes},
    Field{"guessed", &Group::guessed},
    Field{"example", &Group::example, Rule::OmitIfUnset},
    Field{"contents", &Group::contents, Rule::OmitIfUnset},
    Field{"requested", &Group::requested, Rule::OmitIfUnset},
    Field{"allocated", &Group::allocated, Rule::OmitIfUnset},
    Field{"peak", &Group::peak, Rule::OmitIfUnset},
    Field{"oldest_ns", &Group::oldestNanoseconds, Rule::OmitIfUnset},
    Field{"youngest_ns", &Group::youngestNanoseconds, Rule::OmitIfUnset},
    Field{"call", &Group::call, Rule::OmitIfUnset},
    Field{"stack", &Group::stack, Rule::OmitIfUnset});

template <> inline constexpr auto kFields<RetainerRow> = extending(kFields<Group>,
    Field{"depth", &RetainerRow::depth},
    Field{"own", &RetainerRow::own});

template <> inline constexpr auto kFields<HeapReport> = extending(kFields<ReportHeader>,
    Field{"used", &HeapReport::used},
    Field{"free", &HeapReport::free},
    Field{"managed", &HeapReport::managed},
    Field{"reclaimable", &HeapReport::reclaimable},
    Field{"pages", &HeapReport::pages},
    Field{"largest_free", &HeapReport::largestFree},
    Field{"fragmentation", &HeapReport::fragmentation},
    Field{"zones", &HeapReport::zones},
    Field{"by", &HeapReport::by},
    Field{"groups", &HeapReport::groups, Rule::CutByTop},
    Field{"mappings", &HeapReport::mappings, Rule::OmitIfUnsetAndCutByTop},
    Field{"retainers", &HeapReport::retainers, Rule::OmitIfUnsetAndCutByTop});

template <> inline constexpr auto kFields<LeakGroup> = std::tuple(
    Field{"kind", &LeakGroup::kind},
    Field{"blocks", &Tally::blocks},
    Field{"bytes", &Tally::bytes},
    Field{"block_bytes", &LeakGroup::blockBytes},
    Field{"example", &LeakGroup::example},
    Field{"requested", &LeakGroup::requested},
    Field{"type", &LeakGroup::type},
    Field{"guessed", &LeakGroup::guessed},
    Field{"holds", &LeakGroup::holds},
    Field{"hanging", &LeakGroup::hanging},
    Field{"offset", &LeakGroup::offset},
    Field{"contents", &LeakGroup::contents, Rule::OmitIfUnset},
    Field{"new", &LeakGroup::isNew, Rule::OmitIfUnset},
    Field{"call_frame", &LeakGroup::callFrame, Rule::OmitIfUnset},
    Field{"stack", &LeakGroup::stack});

template <> inline constexpr auto kFields<SuppressionUse> = std::tuple(
    Field{"rule", &SuppressionUse::rule},
    Field{"file", &SuppressionUse::file},
    Field{"line", &SuppressionUse::line},
    Field{"blocks", &Tally::blocks},
    Field{"bytes", &Tally::bytes});

template <> inline constexpr auto kFields<TeardownReport> = std::tuple(
    Field{"finished", &TeardownReport::finished},
    Field{"freed", &TeardownReport::freed},
    Field{"remaining", &TeardownReport::remaining});

template <> inline constexpr auto kFields<DeathReport> = std::tuple(
    Field{"signal", &DeathReport::signal},
    Field{"thread", &DeathReport::thread},
    Field{"message", &DeathReport::message},
    Field{"stack", &DeathReport::stack});

template <> inline constexpr auto kFields<LeaksReport> = extending(kFields<ReportHeader>,
    Field{"definite", &LeaksReport::definite},
    Field{"indirect", &LeaksReport::indirect},
    Field{"possible", &LeaksReport::possible},
    Field{"reachable", &LeaksReport::reachable},
    Field{"suppressed", &LeaksReport::suppressed},
    Field{"garbage", &LeaksReport::garbage},
    Field{"intentional", &LeaksReport::intentional},
    Field{"teardown", &LeaksReport::teardown, Rule::OmitIfUnset},
    Field{"death", &LeaksReport::death, Rule::OmitIfUnset},
    Field{"by", &LeaksReport::by},
    Field{"shown", &LeaksReport::shown, Rule::OmitIfUnset},
    Field{"baseline", &LeaksReport::hasBaseline},
    Field{"children", &LeaksReport::children},
    Field{"suppressions", &LeaksReport::suppressions},
    Field{"groups", &LeaksReport::groups, Rule::CutByTop});

template <> inline constexpr auto kFields<OwnerHeap> = std::tuple(
    Field{"allocator", &OwnerHeap::allocator},
    Field{"used", &OwnerHeap::used},
    Field{"free", &OwnerHeap::free},
    Field{"managed", &OwnerHeap::managed},
    Field{"pages", &OwnerHeap::pages});

template <> inline constexpr auto kFields<OwnerReport> = std::tuple_cat(
    std::tuple(Field{"owner", &OwnerReport::owner}, Field{"kind", &OwnerReport::kind}),
    extending(kFields<Footprint>, Field{"heap", &OwnerReport::heap, Rule::OmitIfUnset}));

template <> inline constexpr auto kFields<RegionReport> = std::tuple_cat(std::tuple(
    Field{"address", &RegionReport::address},
    Field{"permissions", &RegionReport::permissions},
    Field{"name", &RegionReport::name},
    Field{"owner", &RegionReport::owner}), kFields<Footprint>);

template <> inline constexpr auto kFields<JitCodeReport> = std::tuple(
    Field{"name", &JitCodeReport::name},
    Field{"address", &JitCodeReport::address},
    Field{"bytes", &JitCodeReport::bytes},
    Field{"ambiguous", &JitCodeReport::ambiguous});

template <> inline constexpr auto kFields<MapReport> = extending(kFields<ReportHeader>,
    Field{"total", &MapReport::total},
    Field{"owners", &MapReport::owners, Rule::CutByTop},
    Field{"regions", &MapReport::regions, Rule::CutByTop},
    Field{"jit_code", &MapReport::jitCode, Rule::OmitIfUnset});

template <> inline constexpr auto kFields<CgroupReport> = std::tuple(
    Field{"group", &CgroupReport::group},
    Field{"limit", &CgroupReport::limit},
    Field{"used", &CgroupReport::used},
    Field{"process", &CgroupReport::process},
    Field{"other_members", &CgroupReport::otherMembers},
    Field{"tmpfs", &CgroupReport::tmpfs},
    Field{"page_cache", &CgroupReport::pageCache},
    Field{"kernel", &CgroupReport::kernel},
    Field{"unknown", &CgroupReport::unknown});

template <> inline constexpr auto kFields<LimitReport> = std::tuple(
    Field{"limit", &LimitReport::limit},
    Field{"max", &LimitReport::max},
    Field{"used", &LimitReport::used},
    Field{"unit", &LimitReport::unit});

template <> inline constexpr auto kFields<Finding> = std::tuple(
    Field{"finding", &Finding::finding},
    Field{"bytes", &Finding::bytes},
    Field{"text", &Finding::text},
    Field{"next", &Finding::next});

template <> inline constexpr auto kFields<PageMap> = std::tuple(
    Field{"zone", &PageMap::zone},
    Field{"pages_per_cell", &PageMap::pagesPerCell},
    Field{"used", &PageMap::used},
    Field{"resident", &PageMap::resident});

template <> inline constexpr auto kFields<Pictures> = std::tuple(
    Field{"page_maps", &Pictures::pageMaps},
    Field{"retainers", &Pictures::retainers},
    Field{"types", &Pictures::types, Rule::CutByTop},
    Field{"stacks", &Pictures::stacks, Rule::CutByTop});

template <> inline constexpr auto kFields<OverviewReport> = extending(kFields<ReportHeader>,
    Field{"total", &OverviewReport::total},
    Field{"owners", &OverviewReport::owners, Rule::CutByTop},
    Field{"threads", &OverviewReport::threads},
    Field{"runtimes", &OverviewReport::runtimes},
    Field{"cgroup", &OverviewReport::cgroup},
    Field{"limits", &OverviewReport::limits},
    Field{"lost", &OverviewReport::lost},
    Field{"findings", &OverviewReport::findings, Rule::CutByTop},
    Field{"suggestions", &OverviewReport::suggestions},
    Field{"pictures", &OverviewReport::pictures, Rule::OmitIfUnset});

template <> inline constexpr auto kFields<SnapshotReport> = extending(kFields<ReportHeader>,
    Field{"file", &SnapshotReport::file},
    Field{"bytes", &SnapshotReport::bytes});

template <> inline constexpr auto kFields<BudgetUser> = std::tuple(
    Field{"owner", &BudgetUser::owner},
    Field{"amount", &BudgetUser::amount},
    Field{"resident", &BudgetUser::resident});

template <> inline constexpr auto kFields<FailureReport> = std::tuple(
    Field{"call", &FailureReport::call},
    Field{"errno", &FailureReport::error},
    Field{"bytes", &FailureReport::bytes},
    Field{"cause", &FailureReport::cause},
    Field{"role", &FailureReport::role},
    Field{"count", &FailureReport::count},
    Field{"status", &FailureReport::status},
    Field{"pid", &FailureReport::pid},
    Field{"thread", &FailureReport::thread},
    Field{"program", &FailureReport::program},
    Field{"system_call", &FailureReport::systemCall},
    Field{"system_call_bytes", &FailureReport::systemCallBytes},
    Field{"limit", &FailureReport::limit},
    Field{"asked", &FailureReport::asked},
    Field{"reason", &FailureReport::reason},
    Field{"users", &FailureReport::users},
    Field{"notes", &FailureReport::notes},
    Field{"remedies", &FailureReport::remedies},
    Field{"age_ns", &FailureReport::ageNanoseconds, Rule::OmitIfUnset},
    Field{"stack", &FailureReport::stack});

template <> inline constexpr auto kFields<RequestReport> = std::tuple(
    Field{"bytes", &RequestReport::bytes},
    Field{"would_map", &RequestReport::wouldMap},
    Field{"would_touch", &RequestReport::wouldTouch},
    Field{"cause", &RequestReport::cause},
    Field{"reason", &RequestReport::reason});

template <> inline constexpr auto kFields<OccasionReport> = std::tuple(
    Field{"text", &OccasionReport::text},
    Field{"thread", &OccasionReport::thread},
    Field{"stack", &OccasionReport::stack});

template <> inline constexpr auto kFields<WhyReport> = extending(kFields<ReportHeader>,
    Field{"limits", &WhyReport::limits},
    Field{"largest_gap", &WhyReport::largestGap},
    Field{"failures", &WhyReport::failures},
    Field{"decisive", &WhyReport::decisive},
    Field{"status", &WhyReport::status, Rule::OmitIfUnset},
    Field{"saved", &WhyReport::saved, Rule::OmitIfUnset},
    Field{"request", &WhyReport::request, Rule::OmitIfUnset},
    Field{"death", &WhyReport::death, Rule::OmitIfUnset},
    Field{"occasion", &WhyReport::occasion, Rule::OmitIfUnset},
    Field{"inferences", &WhyReport::inferences});
// clang-format on

}  // namespace memwalk::json
