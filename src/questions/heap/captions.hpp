#pragma once

#include <string_view>

namespace memwalk {

// The tables of the heap's text that its page replaces, or adds a picture to.
inline constexpr std::string_view kGroupsCaption = "Groups";
inline constexpr std::string_view kRetainersCaption = "What holds the heap";
inline constexpr std::string_view kLiveStacksCaption = "In use, by stack";
inline constexpr std::string_view kOriginsCaption = "Where each group was allocated";
inline constexpr std::string_view kTimelineCaption = "Over time";

}  // namespace memwalk
