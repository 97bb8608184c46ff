#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <map>
#include <string>

namespace memwalk {

// Reports tell zones apart by name, so a name that is taken gets a number: "cache #2".
class ZoneNames {
 public:
  std::string take(const std::string& wanted) {
    uint64_t& count = counts_[wanted];
    if (++count == 1) return wanted;
    for (;; ++count) {
      std::string name = fmt::format("{} #{}", wanted, count);
      if (counts_.try_emplace(name, 1).second) return name;
    }
  }

 private:
  std::map<std::string, uint64_t> counts_;  // how many zones have asked for each name
};

}  // namespace memwalk
