#pragma once

#include "explore/session.hpp"

namespace memwalk::explore {

// A snapshot's name if one can be taken, and else a page's.
std::string suggestFileName(const Subject& subject);

// Saves the look, or the service if there is none. The name chooses between a snapshot and the
// overview. It replaces no file. Returns what to tell the user. Throws Error, and leaves no
// file if it does or if a stop is requested.
std::string save(const Subject& subject, const std::string& path, const SaveOptions& options,
                 const std::stop_token& stop);

}  // namespace memwalk::explore
