#pragma once

#include <optional>
#include <string>
#include <vector>

#include "launch/preload.hpp"

namespace memwalk {

// A command that this process will execute, with the recorder preloaded.
class RecordedCommand {
 public:
  // Throws StartError if there is no such program.
  explicit RecordedCommand(std::vector<std::string> arguments);

  // Why it cannot be recorded, as a sentence without its full stop.
  const std::optional<std::string>& obstacle() const { return obstacle_; }

  // Executes the command. Returns only by throwing StartError.
  [[noreturn]] void become(const RecorderOptions& options) const;

 private:
  std::vector<std::string> arguments_;
  unsigned wordBytes_ = 0;
  std::optional<std::string> obstacle_;
};

}  // namespace memwalk
