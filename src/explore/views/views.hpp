#pragma once

#include "explore/look.hpp"
#include "explore/view.hpp"

// Each asks the analysis, so only the worker calls them. They throw Error.
namespace memwalk::explore {

// Where each tab starts.
View viewHolders(const SharedLook& look, const std::stop_token& stop);
View viewFindings(const SharedLook& look, const std::stop_token& stop);
View viewTypes(const SharedLook& look, const std::stop_token& stop);
View viewLeaks(const SharedLook& look, const std::stop_token& stop);
View viewMap(const SharedLook& look, const std::stop_token& stop);
View viewFree(const SharedLook& look, const std::stop_token& stop);
View viewGrowth(const SharedLook& look, const std::stop_token& stop);
// With an `earlier` report, it says how much each process has grown.
View viewProcesses(const OverviewReport& service, const OverviewReport* earlier);

// The overview, as `memwalk TARGET` prints it.
View viewOverview(const OverviewReport& report);
// Adds the most important of what the overview says.
void addLeadingFindings(const OverviewReport& report, View& view);

View viewHolder(const SharedLook& look, HolderNumber number, const std::stop_token& stop);

// These two go straight to the list of the blocks, if those have only one holder or one type.
View viewBlocksByHolder(const SharedLook& look, std::string place, BlockSet blocks,
                        const std::stop_token& stop);
View viewBlocksByType(const SharedLook& look, std::string place, BlockSet blocks,
                      const std::stop_token& stop);

// The fields are those of the object at `address`, or else at the block's start.
Opener blockOpener(const SharedLook& look, Node block, std::optional<Address> address = {});
// `word` is an address, or a name as `memwalk who` takes it.
View viewBlockNamed(const SharedLook& look, const std::string& word, const std::stop_token& stop);
View viewPathTo(const SharedLook& look, Address address);

}  // namespace memwalk::explore
